"""What an architecture hands to the rest of the export."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Core:
    files: dict[str, str]
    cycles: dict[str, int]  # that each stage adds to the latency
    interval: int  # cycles from one row to the next, at best
    levels: int | None = None  # of logic, in a parallel core

    @property
    def latency(self) -> int:
        """Cycles from the one in which a row, or its last word, is taken to the one with its result."""
        return sum(self.cycles.values())
