"""SULEEN and ULEEN: networks of Soon filters and of Bloom filters (Soon Filter paper, sections 2 and 3)."""

from dataclasses import dataclass
from typing import Literal

from lutsmith.learn.filter_network import FilterNetwork
from lutsmith.learn.filter_trainer import Relaxation


class SoonClassifier(FilterNetwork):
    """Hashed one-bit tables whose K reads are summed, trained through a straight-through estimator."""

    method = "soon"

    def _relaxation(self) -> Relaxation:
        return "soon"


@dataclass(eq=False, repr=False, kw_only=True)
class UleenClassifier(FilterNetwork):
    method = "uleen"

    relaxation: Literal["min", "product"] = "min"

    def _relaxation(self) -> Relaxation:
        return self.relaxation
