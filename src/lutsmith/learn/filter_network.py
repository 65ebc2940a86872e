"""What SULEEN and ULEEN share: ensembles of hashed filters, trained by gradient descent and then pruned."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from msgspec import Meta

from lutsmith.errors import LutsmithError
from lutsmith.kernels.adam import STATE_BYTES
from lutsmith.kernels.filters import LANES
from lutsmith.kernels.threads import thread_count
from lutsmith.learn.calibration import fit_logit_scale
from lutsmith.learn.estimator import Count, Positive, Share
from lutsmith.learn.examples import Examples
from lutsmith.learn.filter_trainer import FilterTrainer, Relaxation
from lutsmith.learn.progress import Progress
from lutsmith.learn.pruning import prune
from lutsmith.learn.random_wiring import RandomlyWired, plain_settings
from lutsmith.learn.reading import Shift, check_shift
from lutsmith.learn.tuples import (
    Entries,
    Hashes,
    TupleSize,
    Wiring,
    check_entries,
    random_hashes,
    random_tuples,
    table_count,
)
from lutsmith.limits import MAX_TABLES, MAX_TRAINING_BYTES, check_limit
from lutsmith.model.bits import Bits
from lutsmith.model.core import Model, Training

_ROW_BITS = 4000
_CALIBRATION_ROWS = 2000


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
    ensemble: Literal["joint", "separate"] = "joint"
    prune: Share = 0.0
    dropout: Share = 0.0
    shift: Shift = 0
    epochs: Count | None = None
    batch_size: Count = 32
    learning_rate: Positive = 0.01
    logit_scale: Positive | None = None
    class_weight: Any = None

    def _relaxation(self) -> Relaxation:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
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

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Model:
        check_shift(examples, self.shift)
        bits, settings = self._encoding(examples, _ROW_BITS, "distributive")
        submodels = self._submodels(examples, len(bits))
        epochs = self.epochs or int(np.clip(1_000_000 // len(examples), 10, 240))
        teams = [submodels] if self.ensemble == "joint" else [[submodel] for submodel in submodels]
        run = _Run(self, examples, rng, progress, [self._trainer(bits, team, examples, rng) for team in teams])
        rates = self.learning_rate * 0.1 ** (3 * np.arange(epochs) // epochs)
        if any(submodel.kept < submodel.trained for submodel in submodels):
            run.train("training", rates[: -(-epochs // 3)], calibrate=False)
            run.prune(teams)
        run.train("training", rates, calibrate=True)
        settings |= {
            "tuple_size": np.squeeze([submodel.tuple_size for submodel in submodels]),
            "entries": np.squeeze([submodel.entries for submodel in submodels]),
            "epochs": epochs,
            "logit_scale": np.squeeze([trainer.logit_scale for trainer in run.trainers]),
        }
        training = Training(settings=plain_settings(self, settings), losses=tuple(run.losses))
        return replace(run.model(), training=training)

    def _submodels(self, examples: Examples, bit_count: int) -> list[Submodel]:
        sizes, lengths = np.broadcast_arrays(_listed(self.tuple_size), _listed(self.entries))
        usual = int(np.clip(round(math.log2(len(examples))), 1, min(16, bit_count)))
        sizes = np.where(sizes, sizes, usual)
        lengths = np.where(lengths, lengths, 1 << np.minimum(8, sizes))
        trained = np.array([table_count(bit_count, size) for size in sizes.tolist()])
        kept = trained - (self.prune * trained).astype(int)
        if self.table_size is not None:
            self._check_budget(int(lengths.sum()) * examples.classes, "one table for each class and submodel")
            spare = self._budget() // examples.classes - lengths.sum()
            kept = 1 + spare * trained // (trained @ lengths)
            trained = np.maximum(trained, np.ceil(kept / (1 - self.prune)).astype(int))
        remedy = "lower entries, bits or table_size"
        check_limit(int(trained.sum()), MAX_TABLES, "tables", remedy)
        state = int(trained.sum()) * int(lengths.max()) * -(-examples.classes // LANES) * STATE_BYTES
        check_limit(state, MAX_TRAINING_BYTES, "bytes of memory for training", remedy)
        return [Submodel(*row) for row in np.column_stack([sizes, lengths, trained, kept]).tolist()]

    def _trainer(self, bits: Bits, team: list[Submodel], examples: Examples, rng: np.random.Generator) -> FilterTrainer:
        wirings = [
            Wiring(
                random_tuples(len(bits), size, tables, rng),
                random_hashes(self.hashes, size, entries, rng),
                entries,
            )
            for size, entries, tables, _ in team
        ]
        shape = (sum(sub.trained for sub in team), max(sub.entries for sub in team), examples.classes)
        votes = sum(sub.kept for sub in team) * (self.hashes if self._relaxation() == "soon" else 1)
        return FilterTrainer(
            bits,
            wirings,
            rng.random(shape, np.float32) * 2 - 1,
            relaxation=self._relaxation(),
            logit_scale=self.logit_scale or min(1.0, 2 / math.sqrt(votes)),
            dropout=self.dropout,
            rng=rng,
        )


class _Run:
    """One fit: a trainer for each loss, all taken through the same epochs."""

    def __init__(
        self,
        network: FilterNetwork,
        examples: Examples,
        rng: np.random.Generator,
        progress: Progress,
        trainers: list[FilterTrainer],
    ) -> None:
        self._network, self._examples, self._rng, self._progress = network, examples, rng, progress
        self._threads, self._calibrated_scale = thread_count(network.n_jobs), 1.0
        self.trainers = trainers
        self.losses: list[float] = []

    def model(self) -> Model:
        banks = tuple(bank for trainer in self.trainers for bank in trainer.banks())
        bias = np.sum([trainer.bias for trainer in self.trainers], axis=0)
        inputs, labels = self._examples.inputs, self._examples.labels
        return Model(inputs, self.trainers[0].bits, banks, bias - bias.min(), labels, self._calibrated_scale)

    def train(self, stage: str, rates: Any, calibrate: bool) -> None:
        examples = self._examples
        self._progress.stage(stage, len(rates) * len(examples) * len(self.trainers))
        seen, held = examples.split(min(0.2, _CALIBRATION_ROWS / len(examples)), np.random.default_rng(0))
        unseen_epochs = -(-len(rates) // 6) if calibrate else len(rates)
        for epoch, rate in enumerate(rates, 1):
            self.losses.append(self._pass(seen if epoch <= unseen_epochs else examples, rate))
            if calibrate and epoch == unseen_epochs:
                scores = self.model().compiled.scores(held.codes, self._threads, held.rows)
                self._calibrated_scale = fit_logit_scale(scores, held.targets, held.weights)
                self._pass(held, rate)

    def _pass(self, examples: Examples, rate: float) -> float:
        order, total = examples.draw(len(examples), self._rng), 0.0
        network = self._network
        for trainer in self.trainers:
            for losses in trainer.learn(
                examples,
                order,
                rate=rate,
                batch_size=network.batch_size,
                shift=network.shift,
                threads=self._threads,
            ):
                total += float(losses.sum())
                self._progress.advance(len(losses), float(losses.mean()))
        return total / len(examples)

    def prune(self, teams: list[list[Submodel]]) -> None:
        for index, (trainer, team) in enumerate(zip(self.trainers, teams, strict=True)):
            pruned = prune(trainer, [sub.kept for sub in team], self._examples, self._rng, self._threads)
            self.trainers[index] = FilterTrainer(
                trainer.bits,
                pruned.wirings,
                pruned.latents,
                relaxation=self._network._relaxation(),
                logit_scale=trainer.logit_scale,
                dropout=self._network.dropout,
                rng=self._rng,
                bias=pruned.bias,
            )


def _listed(setting: Any) -> list[int]:
    """One value for each submodel, with 0 for an automatic one."""
    return np.atleast_1d(0 if setting is None else setting).tolist()
