"""The learner of sliding tables, for signals: a linear teacher on many random tables, distilled into a few."""
