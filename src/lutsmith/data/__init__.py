"""Users' files, folders and named data sets, as rows and labels."""

from lutsmith.data.loading import load_dataset, read_recordings, read_rows, read_training_rows, stream_rows
from lutsmith.data.parts import Dataset, Options, Part

__all__ = [
    "Dataset",
    "Options",
    "Part",
    "load_dataset",
    "read_recordings",
    "read_rows",
    "read_training_rows",
    "stream_rows",
]
