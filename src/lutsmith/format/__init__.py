"""The `.lut` file, which docs/model-format.md specifies."""
