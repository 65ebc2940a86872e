"""The compiled loops of prediction, with no validation and no I/O."""
