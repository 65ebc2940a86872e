"""Windows of recordings, which are copied out only when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lutsmith.model import Array


@dataclass(frozen=True, eq=False)
class Windows:
    """It reads like an array of `[windows, time, channels]`, but overlapping windows take no more memory."""

    series: Sequence[Array]  # each [time, channels]
    owners: Array  # each window's series
    starts: Array
    times: Array  # of a window, from its start

    dtype, ndim = np.dtype(np.float64), 3

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), len(self.times), self.series[0].shape[1]

    def take(self, chosen: Array | slice) -> Windows:
        return replace(self, owners=self.owners[chosen], starts=self.starts[chosen])

    def thinned(self, steps: int) -> Windows:
        """With only about so many time steps of each window."""
        return replace(self, times=self.times[:: max(1, len(self.times) // steps)])

    @classmethod
    def join(cls, parts: Sequence[Windows]) -> Windows:
        series: list[Array] = []
        firsts: dict[int, int] = {}
        for part in parts:
            if id(part.series) not in firsts:
                firsts[id(part.series)] = len(series)
                series += part.series
        owners = np.concatenate([part.owners + firsts[id(part.series)] for part in parts])
        return cls(series, owners, np.concatenate([part.starts for part in parts]), parts[0].times)

    def __getitem__(self, chosen: Any) -> Array:
        return (
            np.asarray(self.take(np.array([chosen])))[0] if isinstance(chosen, int) else np.asarray(self.take(chosen))
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        rows, order = np.empty(self.shape, dtype or self.dtype), np.argsort(self.owners, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(self.owners[order])) + 1) if len(order) else ():
            rows[own] = self.series[self.owners[own[0]]][self.starts[own, None] + self.times]
        return rows
