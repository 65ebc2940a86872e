"""The heavy steps of learned wiring, on the CPU."""
