"""Fresh variations of training rows."""
