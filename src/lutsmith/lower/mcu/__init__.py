"""A network as one run of bytes, which the exported C reads from front to back."""
