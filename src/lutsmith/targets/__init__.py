"""Code for other machines: writing it, running it, and showing that it equals the model."""
