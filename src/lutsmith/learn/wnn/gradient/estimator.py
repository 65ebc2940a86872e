"""What SULEEN and ULEEN share: ensembles of hashed filters, trained by gradient descent and then pruned."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from msgspec import Meta

from lutsmith.errors import LutsmithError
from lutsmith.jit.threads import thread_count
from lutsmith.learn.base.checkpoint import checkpointed
from lutsmith.learn.base.device import Device, check_device
from lutsmith.learn.base.estimator import ClassWeight, Count, Positive, Share
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.wnn.adam import STATE_BYTES
from lutsmith.learn.wnn.gradient.jitter import jittered_copies
from lutsmith.learn.wnn.gradient.patches import check_patch, patch_tuples, usual_patch
from lutsmith.learn.wnn.gradient.run import FilterRun, Schedule
from lutsmith.learn.wnn.gradient.trainer import BackendMaker, FilterTrainer, Objective, Relaxation, backends_on
from lutsmith.learn.wnn.random_wiring import RandomlyWired
from lutsmith.learn.wnn.reading import Shift, check_shift, class_groups, usual_epochs
from lutsmith.learn.wnn.tuples import Entries, Hashes, TupleSize, Wiring, check_entries, random_hashes, random_tuples
from lutsmith.limits import MAX_ENTRIES, MAX_TABLES, MAX_TRAINING_BYTES, check_limit
from lutsmith.model import Array, Bits, Network, Training

_ROW_BITS = 4000
_ENOUGH_TABLES = 256
_BUDGET_TABLES = 1024  # entries grow with a budget once it holds this many tables
_NARROWEST_LOCAL = 6  # pins; an image too small for a patch of so many is read as a table is
_FIRST_SPREAD = 0.1  # of the latents; from ULEEN's 1, entries that few rows read would keep their random signs


class Submodel(NamedTuple):
    tuple_size: int
    entries: int
    trained: int  # tables
    kept: int  # tables, after pruning


@dataclass(eq=False, repr=False, kw_only=True)
class FilterNetwork(RandomlyWired):
    """See `SoonClassifier` for the parameters."""

    tuple_size: TupleSize | Annotated[list[TupleSize], Meta(min_length=1)] | None = None
    entries: Entries | Annotated[list[Entries], Meta(min_length=1)] | None = None
    hashes: Hashes = 2
    patch: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    ensemble: Literal["joint", "separate"] = "joint"
    prune: Share = 0.0
    dropout: Share = 0.0
    shift: Shift = 0
    jitter: Annotated[float, Meta(ge=0, le=100)] = 0.0
    epochs: Count | None = None
    batch_size: Count = 32
    learning_rate: Positive = 0.01
    sharpness: Annotated[float, Meta(ge=0.01, le=1e4)] | None = None
    class_weight: ClassWeight = None
    device: Device = "cpu"
    checkpoint: Any = None

    def _relaxation(self) -> Relaxation:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:  # type: ignore[override]
        """Learn from rows `X` (an array, images or a data frame) and labels `y`.

        Rows are drawn in proportion to `sample_weight`. Rows that share a value of `groups` stay together when
        some are held back to calibrate probabilities.
        """
        return self._fit(X, y, sample_weight, groups)

    def check_parameters(self) -> None:
        super().check_parameters()
        sizes, lengths = _listed(self.tuple_size), _listed(self.entries)
        for entries in filter(None, lengths):
            check_entries(entries)
        if len(sizes) != len(lengths) and min(len(sizes), len(lengths)) > 1:
            raise LutsmithError(
                f"tuple_size lists {len(sizes)} submodels and entries lists {len(lengths)}; make them agree"
            )
        check_device(self.device)

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Network:
        check_shift(examples, self.shift)
        bits, settings = self._encoding(examples, _ROW_BITS, "distributive")
        submodels = self._submodels(examples, len(bits))
        reads = self.hashes * sum(submodel.trained for submodel in submodels)
        settings |= {
            "tuple_size": np.squeeze([submodel.tuple_size for submodel in submodels]),
            "entries": np.squeeze([submodel.entries for submodel in submodels]),
            "tables": self.tables or (_ENOUGH_TABLES if self.tuple_size is None and self.table_size is None else None),
            "patch": self._patch(examples, max(submodel.tuple_size for submodel in submodels)),
            "epochs": self.epochs or usual_epochs(len(examples), reads * class_groups(examples) + len(bits) // 2),
            # More classes need a wider lead.
            "sharpness": self.sharpness or round(1 + math.log(examples.classes) / 2, 2),
        }
        teams = [submodels] if self.ensemble == "joint" else [[submodel] for submodel in submodels]
        prunes = any(submodel.kept < submodel.trained for submodel in submodels)
        kept = [[submodel.kept for submodel in team] for team in teams] if prunes else None
        threads = thread_count(self.n_jobs)
        copies = jittered_copies(examples, self.jitter, rng)
        backends = backends_on(self.device, copies, threads)
        trainers = [self._trainer(team, examples, bits, settings, backends, rng) for team in teams]
        schedule = Schedule(settings["epochs"], self.learning_rate, self.batch_size, self.shift, kept, threads)
        run = FilterRun(trainers, examples, copies, schedule, rng, progress)
        with checkpointed(self, examples, rng) as checkpoint:
            run.train(checkpoint)
        return replace(run.network(), training=Training(settings=self._settings(settings), losses=tuple(run.losses)))

    def _shapes(self, examples: Examples, bit_count: int) -> tuple[Array, Array]:
        """Each submodel's tuple size and entries. More rows can fill wider tuples and longer tables."""
        sizes, lengths = np.broadcast_arrays(_listed(self.tuple_size), _listed(self.entries))
        # Pixels lose too much when many of them are hashed to one address; the levels of a few columns do not.
        is_local = self.patch != 0 and usual_patch(examples, _NARROWEST_LOCAL) > 0
        digits = round(np.clip(math.log2(len(examples)) / 2 - 1 - is_local, 4, 10))
        if self.table_size is not None:
            # Many short tables do better than a few long ones, but take longer to train.
            room = self._budget() / (examples.classes * len(sizes))
            length = min(max(16, room / _BUDGET_TABLES), room / 8)
            digits = int(math.log2(np.clip(length, 2, MAX_ENTRIES)))
        usual = max(digits, min(round(1 + 0.75 * math.log2(len(examples))), digits + (2 if is_local else 7)))
        sizes = np.where(sizes, sizes, min(usual, bit_count))
        return sizes, np.where(lengths, lengths, 1 << np.minimum(digits, sizes))

    def _submodels(self, examples: Examples, bit_count: int) -> list[Submodel]:
        sizes, lengths = self._shapes(examples, bit_count)
        enough = _ENOUGH_TABLES if self.table_size is None else 0
        trained = np.array([self._table_count(bit_count, size, enough) for size in sizes.tolist()])
        kept = trained - (self.prune * trained).astype(int)
        if self.table_size is not None:
            self._check_budget(int(lengths.sum()) * examples.classes, "one table for each class and submodel")
            spare = min(self._budget(), MAX_TRAINING_BYTES) // examples.classes - lengths.sum()
            kept = 1 + spare * trained // (trained @ lengths)
            trained = np.maximum(trained, np.ceil(kept / (1 - self.prune)).astype(int))
        remedy = "lower entries, bits or table_size"
        state = int(trained.sum()) * int(lengths.max()) * class_groups(examples) * STATE_BYTES
        check_limit(state, MAX_TRAINING_BYTES, "bytes of memory for training", remedy)
        check_limit(int(trained.sum()), MAX_TABLES, "tables", "raise entries, or lower table_size")
        return [Submodel(*row) for row in np.column_stack([sizes, lengths, trained, kept]).tolist()]

    def _patch(self, examples: Examples, tuple_size: int) -> int:
        if self.patch is None:
            return usual_patch(examples, tuple_size) if self.tuple_size is None else 0
        if self.patch:
            check_patch(examples, self.patch, tuple_size)
        return self.patch

    def _trainer(
        self,
        team: list[Submodel],
        examples: Examples,
        bits: Bits,
        settings: dict[str, Any],
        backends: BackendMaker,
        rng: np.random.Generator,
    ) -> FilterTrainer:
        wirings = []
        for size, entries, tables, _ in team:
            if settings["patch"]:
                wires = patch_tuples(examples, settings["bits"], settings["patch"], size, tables, rng)
            else:
                wires = random_tuples(len(bits), size, tables, rng)
            wirings.append(Wiring(wires, random_hashes(self.hashes, size, entries, rng), entries))
        shape = (sum(each.trained for each in team), max(each.entries for each in team), examples.classes)
        latents = (rng.random(shape, np.float32) * 2 - 1) * _FIRST_SPREAD
        # Chance moves a score by about the square root of its votes.
        votes = sum(each.kept for each in team) * (self.hashes if self._relaxation() == "soon" else 1)
        objective = Objective(self._relaxation(), settings["sharpness"] / math.sqrt(votes), self.dropout)
        return FilterTrainer(bits, wirings, latents, np.zeros(examples.classes, np.int64), objective, backends)


def _listed(setting: Any) -> list[int]:
    """One value for each submodel, with 0 for an automatic one."""
    return np.atleast_1d(0 if setting is None else setting).tolist()
