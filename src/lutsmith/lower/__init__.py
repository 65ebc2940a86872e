"""Plans for other machines. Learners count their cost, and targets emit the same plans."""
