"""COIN: LogicWiSARD's minterms, with votes trained as a binary network (COIN paper, section II)."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from lutsmith.kernels.threads import thread_count
from lutsmith.learn.bleaching import choose_threshold, most_validation_rows
from lutsmith.learn.calibration import fit_logit_scale
from lutsmith.learn.counters import MintermCounter
from lutsmith.learn.estimator import Count, Positive, Share
from lutsmith.learn.examples import Examples
from lutsmith.learn.minterm_trainer import MintermTrainer
from lutsmith.learn.progress import Progress
from lutsmith.learn.random_wiring import RandomlyWired, plain_settings
from lutsmith.learn.reading import Shift, check_shift
from lutsmith.learn.tuples import TupleSize, random_tuples, table_count
from lutsmith.model.core import Model, Training

NORM_RATE = 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class CoinClassifier(RandomlyWired):
    method = "coin"

    tuple_size: TupleSize | None = None
    bleach: Count | None = None
    tolerance: Share = 0.05
    shift: Shift = 0
    epochs: Count | None = None
    batch_size: Annotated[int, Meta(ge=2, le=2**31)] = 100
    learning_rate: Positive = 0.1

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Model:
        check_shift(examples, self.shift)
        threads = thread_count(self.n_jobs)
        bits, settings = self._encoding(examples, 1600, "ripple" if examples.inputs.are_bytes else "distributive")
        size = self.tuple_size or min(len(bits), round(math.log2(len(examples))))
        wires = random_tuples(len(bits), size, table_count(len(bits), size), rng)
        epochs = self.epochs or int(np.clip(1_500_000 // len(examples), 10, 200))
        seen, held = examples.split(min(0.2, 2000 / len(examples)), rng)
        progress.stage("counting", len(examples))
        counter = MintermCounter.empty(bits, wires, examples.classes).plus(seen, threads, progress)
        threshold = max(self.bleach or 1, counter.least_threshold(self._budget()))
        if self.bleach is None and self.table_size is None:
            threshold, _ = choose_threshold(counter, held, 1, self.tolerance, threads)
        bank = counter.bank(threshold)
        trainer = MintermTrainer(bits, bank, bank.entries.astype(np.float32), rng)
        progress.stage("training", epochs * len(examples))
        for epoch in range(epochs):
            decay = 0.01 ** (epoch / epochs)
            for rows, loss in trainer.learn(
                examples,
                examples.draw(len(examples), rng),
                rate=self.learning_rate * decay,
                norm_rate=NORM_RATE * decay if epoch < 0.8 * epochs else None,
                batch_size=self.batch_size,
                shift=self.shift,
                threads=threads,
            ):
                progress.advance(rows, loss)
        bank = trainer.bank()
        bank = bank.keep_minterms(bank.entries.any(axis=1) & ~bank.entries.all(axis=1))
        settings |= {"tuple_size": size, "bleach": threshold, "epochs": epochs}
        return Model(
            examples.inputs,
            bits,
            (bank,),
            trainer.conversion()[1],
            examples.labels,
            training=Training(settings=plain_settings(self, settings)),
        )
