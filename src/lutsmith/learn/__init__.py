"""Learners: each turns rows and labels into a `Model`."""
