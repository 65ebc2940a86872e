"""The public `Model`, and fast prediction."""
