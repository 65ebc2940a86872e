"""The papers' weightless networks, whose tables are wired at random."""
