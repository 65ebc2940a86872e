"""Pointing out recordings that are on another scale than those of training, as with g in place of mg."""

from collections.abc import Sequence

import numpy as np

from lutsmith.data.parts import Take
from lutsmith.data.sources import spread
from lutsmith.model import Array, RecordingFrontend
from lutsmith.notes import listed, note

_FAINT = 1 / 5  # of the least that a channel reached in training, which g in place of m/s^2 falls below
_JUDGED_TAKES, _JUDGED_ROWS = 100, 2000


def _peaks(takes: Sequence[Take]) -> Array:
    """The greatest size of each channel in each take."""
    return np.array([np.nan_to_num(np.abs(spread(take.readings, _JUDGED_ROWS))).max(axis=0) for take in takes])


def fit_ranges(takes: Sequence[Take], readings: Array) -> dict[str, tuple[float, ...]]:
    """What a front end keeps of the training data's scale."""
    finite = [
        np.append(channel[np.isfinite(channel)], [] if np.isfinite(channel).any() else [0]) for channel in readings.T
    ]
    lows, highs = np.array([np.quantile(channel, [0.001, 0.999]) for channel in finite]).T
    found = {"lows": lows, "highs": highs, "faintest": np.quantile(_peaks(takes), 0.05, axis=0, method="lower")}
    return {name: tuple(values.tolist()) for name, values in found.items()}


def point_out_scale(takes: Sequence[Take], frontend: RecordingFrontend) -> None:
    if not (frontend.lows and takes):
        return
    takes, lows, highs = spread(takes, _JUDGED_TAKES), np.array(frontend.lows), np.array(frontend.highs)
    readings = np.concatenate([spread(take.readings, _JUDGED_ROWS) for take in takes])
    margin = (highs - lows) / 2
    is_far = ((readings < lows - margin) | (readings > highs + margin)).mean(axis=0) > 0.5
    is_faint = _peaks(takes).max(axis=0) < _FAINT * np.array(frontend.faintest)
    for chosen, what in ((is_far, "far outside the range"), (is_faint & ~is_far, "far smaller than those")):
        if names := [name for name, is_chosen in zip(frontend.channels, chosen, strict=True) if is_chosen]:
            note(
                f"the readings of {listed(names)} are {what} of training, so the answers may be wrong; check the units"
            )
