"""Learned wiring, the default method: block coordinate descent, one table at a time. See docs/learned-wiring.md."""
