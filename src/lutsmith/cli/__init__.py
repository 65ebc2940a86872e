"""The `lutsmith` command."""
