"""The steps from codes to scores. Each has its shape, range, checks and NumPy meaning in one file."""
