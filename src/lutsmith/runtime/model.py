"""The public `Model`: a network, with prediction and saving."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lutsmith.files import PathLike, replacing
from lutsmith.format.container import read_network, to_bytes
from lutsmith.jit.threads import thread_count
from lutsmith.model import Array, Bank, Bits, Frontend, Inputs, Label, Network, SoundFrontend, Training
from lutsmith.runtime.compiled import CompiledStages
from lutsmith.runtime.convert import to_codes
from lutsmith.runtime.listening import Word, check_pcm, listen
from lutsmith.runtime.windows import as_numbers, stacked


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An immutable classifier made of lookup tables. Threads may share one."""

    network: Network

    def __repr__(self) -> str:
        return f"<Model: {len(self.inputs)} inputs, {self.table_count} tables, {len(self.labels)} classes>"

    def __reduce__(self) -> tuple[type, tuple[Network]]:
        return Model, (self.network,)

    @property
    def inputs(self) -> Inputs:
        return self.network.inputs

    @property
    def bits(self) -> Bits:
        return self.network.bits

    @property
    def banks(self) -> tuple[Bank, ...]:
        return self.network.banks

    @property
    def bias(self) -> Array:
        return self.network.head.bias

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.network.head.labels

    @property
    def frontend(self) -> Frontend | None:
        return self.network.frontend

    @property
    def training(self) -> Training:
        return self.network.training

    @property
    def table_count(self) -> int:
        return self.network.table_count

    @property
    def table_bytes(self) -> int:
        return self.network.table_bytes

    @cached_property
    def compiled(self) -> CompiledStages:
        """The fast path, for rows that are already codes."""
        return CompiledStages(self.inputs.codes, self.network.stages, self.bias)

    def scores(self, rows: Any, n_jobs: int | None = None) -> Array:
        """Integer class scores, `[rows, classes]`, for raw values: an array, or tabular data with named columns."""
        return self.compiled.scores(self._codes(rows), thread_count(n_jobs))

    def winners(self, rows: Any, n_jobs: int | None = None) -> Array:
        """The position in `labels` of each row's class."""
        return self.compiled.winners(self._codes(rows), thread_count(n_jobs))

    def predict(self, rows: Any, n_jobs: int | None = None) -> Array:
        """The label of each row."""
        return self.network.head.label_array[self.winners(rows, n_jobs)]

    def predict_proba(self, rows: Any, n_jobs: int | None = None) -> Array:
        """Class probabilities, `[rows, classes]`."""
        return self.network.head.probabilities(self.scores(rows, n_jobs))

    def listen(self, samples: Any, n_jobs: int | None = None) -> list[Word]:
        """For a model of words: those that its C reports for this 16-bit PCM, with some silence after it."""
        return listen(self.network, as_numbers(samples), thread_count(n_jobs))

    def _codes(self, rows: Any) -> Array:
        if isinstance(self.frontend, SoundFrontend):
            check_pcm(rows := as_numbers(stacked(rows, 0)))
        return to_codes(self.network.inputs, rows)

    def save(self, path: PathLike) -> None:
        """Write a `.lut` file. If writing fails, a file already at `path` is left as it was."""
        content = to_bytes(self.network)
        with replacing(path) as stream:
            stream.write(content)


def load(path: PathLike) -> Model:
    """Read a `.lut` file. Nothing in it is executed, and all of it is checked."""
    return Model(read_network(path))
