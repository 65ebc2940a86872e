"""What all compiled kernels share: decorators, explicit vectors and threads."""
