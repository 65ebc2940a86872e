"""From data to a scored model: split, fit, score, refit and check. The command and `lutsmith.train` share it."""
