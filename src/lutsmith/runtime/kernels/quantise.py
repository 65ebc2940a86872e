"""Real numbers to codes."""

import numpy as np

from lutsmith.jit.compile import Array, kernel


@kernel
def quantise(values: Array, quantisation: Array, codes: Array) -> None:
    """The rows of `quantisation` are each column's scale, offset, low, high, blank and single, as float64."""
    scale, offset, low, high, blank, single = (
        quantisation[0],
        quantisation[1],
        quantisation[2],
        quantisation[3],
        quantisation[4],
        quantisation[5],
    )
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = np.float64(values[row, column])
            value = np.float64(np.float32(value)) if single[column] else value
            code = np.rint(value * scale[column]) - offset[column]
            code = code if code > low[column] else low[column]
            code = code if code < high[column] else high[column]
            codes[row, column] = np.int32(code if value == value else blank[column])
