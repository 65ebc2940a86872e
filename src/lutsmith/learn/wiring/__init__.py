"""Learned wiring: the default method. docs/learned-wiring.md explains it."""
