"""What the cells of a column mean. Files and data frames, in training and in prediction, all go through here."""
