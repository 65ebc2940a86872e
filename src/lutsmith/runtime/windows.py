"""From a recording's readings to windows of samples. The exported C must equal this on every input."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lutsmith.model import Array, WindowFrontend
from lutsmith.runtime.convert import to_codes_of_readings


def to_samples(frontend: WindowFrontend, readings: Array) -> Array:
    """16-bit samples for a recording, `[time, channels]`. A gap repeats the sample before it, as a register would."""
    samples = to_codes_of_readings(frontend.sample_inputs(), readings)
    present = ~np.isnan(readings)
    if present.all():
        return samples
    first = 0 if frontend.blank else present.argmax(axis=0)
    latest = np.maximum.accumulate(np.where(present, np.arange(len(readings))[:, None], first))
    return np.take_along_axis(samples, latest, axis=0)


def cut_windows(frontend: WindowFrontend, samples: Array) -> Array:
    """A view of a recording's whole windows, `[windows, length, channels]`."""
    if len(samples) < frontend.length:
        return np.empty((0, frontend.length, samples.shape[1]), samples.dtype)
    return sliding_window_view(samples, frontend.length, axis=0)[:: frontend.hop].swapaxes(1, 2)
