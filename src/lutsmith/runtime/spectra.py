"""A spectrum's logarithms for windows of samples, and for recordings of any length."""

import numpy as np

from lutsmith.jit.compile import read_only
from lutsmith.model import Array, Spectrum
from lutsmith.runtime.kernels.spectrum import fill_band_logs


def band_logs(spectrum: Spectrum, samples: Array, starts: Array) -> Array:
    """`[*starts.shape, width]`. `starts` count time steps through all of the contiguous `samples`."""
    firsts = (starts[..., None] * spectrum.channels + np.arange(spectrum.channels)).ravel()
    logs = np.empty((len(firsts), spectrum.bands), np.int16)
    tables = spectrum.cosines, spectrum.bit_reversal, spectrum.edges
    fill_band_logs(read_only(samples.reshape(-1)), firsts, spectrum.channels, *tables, logs)
    return logs.reshape(*starts.shape, spectrum.width)


def window_logs(spectrum: Spectrum, codes: Array, rows: Array) -> Array:
    """`[rows, frames, width]`, for `codes[rows]`."""
    frames = spectrum.skipped + spectrum.hop * np.arange(spectrum.frames)
    return band_logs(spectrum, codes, rows[:, None].astype(np.int64) * spectrum.length + frames)
