"""Pointing out columns of new data that tell the model nothing: missing throughout, or off its scale."""

from collections.abc import Iterable, Iterator

import numpy as np

from lutsmith.data.parts import Part
from lutsmith.model import Kind, TabularFrontend
from lutsmith.notes import listed, note
from lutsmith.runtime.convert import to_readings
from lutsmith.runtime.model import Model

_SAMPLE_CELLS = 1 << 16  # of each batch


def watched(model: Model, parts: Iterable[Part]) -> Iterator[Part]:
    """The parts as they are. The notes come after the last."""
    inputs = model.inputs
    if not isinstance(model.frontend, TabularFrontend | None) or len(inputs.shape) > 1:
        yield from parts
        return
    ends = np.sort(inputs.readings(np.array([inputs.low - 1.0, inputs.high + 1.0])), axis=0)
    rows, missing, outside = 0, np.zeros(len(inputs), int), np.zeros(len(inputs), int)
    for part in parts:
        yield part
        sample = to_readings(inputs, part.take(slice(None, None, -(-len(part) * len(inputs) // _SAMPLE_CELLS))).rows)
        rows += len(sample)
        missing += np.isnan(sample).sum(axis=0)
        outside += ((sample < ends[0]) | (sample > ends[1])).sum(axis=0)

    def names(chosen: np.ndarray) -> str:
        return listed(inputs.names_where(model.network.is_read & chosen))

    if rows and (empty := names(missing == rows)):
        note(f"the model reads {empty}, which is missing throughout, so the answers may be wrong; check the source")
    if far := names((2 * outside > rows) & (inputs.kinds != Kind.CATEGORY)):
        note(f"most readings of {far} are outside the range of training, so the answers may be wrong; check the units")
