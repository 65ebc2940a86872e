"""The one splitter. `groups` finds the rows that must stay together, and `folds` deals the groups out."""
