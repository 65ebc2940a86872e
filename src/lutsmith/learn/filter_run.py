"""The course of one fit of filters: epochs, pruning and calibration, for one loss or for several."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lutsmith.learn.calibration import fit_logit_scale
from lutsmith.learn.examples import Examples
from lutsmith.learn.filter_trainer import FilterTrainer
from lutsmith.learn.progress import Progress
from lutsmith.learn.pruning import prune
from lutsmith.learn.reading import calibration_split
from lutsmith.model.core import Model


class Schedule(NamedTuple):
    epochs: int
    learning_rate: float  # falls tenfold after each third of the epochs
    batch_size: int
    shift: int
    threads: int


class FilterRun:
    """Takes trainers through the same rows in the same order. The model is the sum of their banks."""

    def __init__(
        self,
        trainers: list[FilterTrainer],
        examples: Examples,
        schedule: Schedule,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.losses: list[float] = []
        self._trainers, self._examples, self._schedule = trainers, examples, schedule
        self._rng, self._progress = rng, progress
        self._seen, self._held = calibration_split(examples, rng)
        self._logit_scale = 1.0

    def model(self) -> Model:
        banks = tuple(bank for trainer in self._trainers for bank in trainer.banks())
        bias = np.sum([trainer.bias for trainer in self._trainers], axis=0)
        inputs, labels = self._examples.inputs, self._examples.labels
        return Model(inputs, self._trainers[0].bits, banks, bias - bias.min(), labels, self._logit_scale)

    def prune(self, kept: Sequence[Sequence[int]]) -> None:
        """Train for a third of the epochs, then keep so many tables of each bank of each trainer."""
        epochs = -(-self._schedule.epochs // 3)
        self._progress.stage("training to prune", epochs * len(self._seen) * len(self._trainers))
        self.losses += [self._pass(self._seen, self._schedule.learning_rate) for _ in range(epochs)]
        self._trainers = [
            prune(trainer, counts, self._seen, self._rng, self._schedule.threads)
            for trainer, counts in zip(self._trainers, kept, strict=True)
        ]

    def train(self) -> None:
        """Probabilities are calibrated early, on rows that then join the rest.

        Entries of one bit cannot grow, so the right scale for the scores changes little after that.
        """
        epochs, held = self._schedule.epochs, self._held
        early = -(-epochs // 6)
        self._progress.stage("training", epochs * len(self._examples) * len(self._trainers))
        for epoch in range(epochs):
            rate = self._schedule.learning_rate * 0.1 ** (3 * epoch // epochs)
            self.losses.append(self._pass(self._seen if epoch < early else self._examples, rate))
            if epoch + 1 == early:
                scores = self.model().compiled.scores(held.codes, self._schedule.threads, held.rows)
                self._logit_scale = fit_logit_scale(scores, held.targets, held.weights)
                self._pass(held, rate)

    def _pass(self, examples: Examples, rate: float) -> float:
        """One epoch, and its mean loss."""
        order, total = examples.draw(len(examples), self._rng), 0.0
        _, _, batch_size, shift, threads = self._schedule
        for trainer in self._trainers:
            for losses in trainer.learn(
                examples, order, rate=rate, batch_size=batch_size, shift=shift, threads=threads
            ):
                total += float(losses.sum())
                self._progress.advance(len(losses), float(losses.mean()))
        return total / len(examples)
