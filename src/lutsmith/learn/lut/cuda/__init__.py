"""The heavy steps of learned wiring, on an NVIDIA GPU."""
