"""What learned wiring minimises. `base.Loss` says what a loss must supply."""
