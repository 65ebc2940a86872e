"""The course of one fit of filters: epochs, pruning and calibration, for one loss or for several."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lutsmith.learn.base.calibration import fit_logit_scale
from lutsmith.learn.base.checkpoint import Checkpoint
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.wnn.gradient.jitter import in_copies
from lutsmith.learn.wnn.gradient.pruning import prune
from lutsmith.learn.wnn.gradient.trainer import FilterTrainer
from lutsmith.learn.wnn.reading import Epoch, calibration_split, random_shifts
from lutsmith.model import Array, Network


class Schedule(NamedTuple):
    epochs: int
    learning_rate: float  # falls tenfold after each third of the epochs
    batch_size: int
    shift: int
    kept: Sequence[Sequence[int]] | None  # tables of each bank of each trainer, if some are to be pruned
    threads: int


class FilterRun:
    """Takes trainers through the same rows in the same order. The model is the sum of their banks.

    They learn from `copies`: the examples' codes, or jittered copies of them.
    """

    def __init__(
        self,
        trainers: list[FilterTrainer],
        examples: Examples,
        copies: Array,
        schedule: Schedule,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.losses: list[float] = []  # one for each epoch so far
        self._trainers, self._examples, self._schedule = trainers, examples, schedule
        self._copies, self._rng, self._progress = copies, rng, progress
        self._seen, self._held = calibration_split(examples, rng)
        self._logit_scale = 1.0

    def network(self) -> Network:
        banks = tuple(bank for trainer in self._trainers for bank in trainer.banks())
        bias = np.sum([trainer.bias for trainer in self._trainers], axis=0)
        return self._examples.network(self._trainers[0].bits, banks, bias, self._logit_scale)

    def train(self, checkpoint: Checkpoint) -> None:
        """Epochs are numbered from 0. Pruning takes a third as many again, which come before that."""
        if saved := checkpoint.resume():
            self._restore(saved)
        epochs = self._schedule.epochs
        remaining = range(len(self.losses) + (-epochs // 3 if self._schedule.kept else 0), epochs)
        self._progress.stage("training", len(remaining) * len(self._examples) * len(self._trainers))
        for epoch in remaining:
            self._epoch(epoch)
            checkpoint.offer(self._saved)

    def _epoch(self, epoch: int) -> None:
        """Probabilities are calibrated early, on rows that then join the rest.

        Entries of one bit cannot grow, so the right scale for the scores changes little after that.
        """
        schedule, held = self._schedule, self._held
        early = -(-schedule.epochs // 6)
        rate = schedule.learning_rate * 0.1 ** (3 * max(0, epoch) // schedule.epochs)
        self.losses.append(self._pass(self._seen if epoch < early else self._examples, rate))
        if epoch == -1 and schedule.kept:
            self._trainers = [
                prune(trainer, counts, self._seen, self._rng, schedule.threads)
                for trainer, counts in zip(self._trainers, schedule.kept, strict=True)
            ]
        if epoch + 1 == early:
            scores = held.scores(self.network(), schedule.threads)
            self._logit_scale = fit_logit_scale(scores, held.targets, held.weights)
            self._pass(held, rate)

    def _pass(self, examples: Examples, rate: float) -> float:
        """Returns the mean loss."""
        order = examples.draw(len(examples), self._rng)
        shifts = random_shifts(len(order), self._schedule.shift, self._rng)
        epoch_rows, total = (
            Epoch(in_copies(examples, self._copies, self._rng), order, shifts, rate, self._schedule.batch_size),
            0.0,
        )
        for trainer in self._trainers:
            for losses in trainer.learn(epoch_rows):
                total += float(losses.sum(dtype=np.float64))
                self._progress.advance(len(losses), float(losses.mean()))
        return round(total / len(examples), 6)

    def _saved(self) -> dict[str, Any]:
        return {"losses": self.losses, "logit_scale": self._logit_scale} | {
            f"{index}:{name}": value
            for index, trainer in enumerate(self._trainers)
            for name, value in trainer.saved().items()
        }

    def _restore(self, saved: Mapping[str, Array]) -> None:
        self.losses, self._logit_scale = saved["losses"].tolist(), float(saved["logit_scale"])
        self._trainers = [
            trainer.restored({name.removeprefix(f"{index}:"): value for name, value in saved.items()})
            for index, trainer in enumerate(self._trainers)
        ]
