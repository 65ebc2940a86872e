"""The model as plain data, and what it means. It needs NumPy only."""
