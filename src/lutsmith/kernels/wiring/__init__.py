"""Kernels of learned wiring."""
