"""Compiled hot loops over plain arrays. They validate nothing and do no I/O."""
