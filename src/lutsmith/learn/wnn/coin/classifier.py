"""COIN: LogicWiSARD's minterms, with their votes trained as a binary network (COIN paper, section II)."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from lutsmith.errors import LutsmithError
from lutsmith.jit.threads import thread_count
from lutsmith.learn.base.calibration import fit_logit_scale
from lutsmith.learn.base.checkpoint import Checkpoint, State, checkpointed
from lutsmith.learn.base.device import Device
from lutsmith.learn.base.estimator import Count, Positive, Share
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.wnn.coin.trainer import MintermTrainer
from lutsmith.learn.wnn.one_pass.bleaching import check_threshold, choose_threshold, most_validation_rows
from lutsmith.learn.wnn.one_pass.counters import MintermCounter
from lutsmith.learn.wnn.random_wiring import RandomlyWired
from lutsmith.learn.wnn.reading import (
    Epoch,
    Shift,
    calibration_split,
    check_shift,
    class_groups,
    random_shifts,
    usual_epochs,
)
from lutsmith.learn.wnn.tuples import TupleSize, random_tuples
from lutsmith.model import Network, Training

_ROW_BITS = 3200
_ENOUGH_TABLES = 128
_PINS_PER_DOUBLING = 0.8  # of the rows
_READ_WORK = 20  # beside a filter's, since every row takes part in every update
_NORM_RATES = (0.003, 0.03)  # the paper's, and a higher one for fits of few steps
_NORM_TRAVEL = 30  # the rate times the steps
_LAST_RATE = 0.01  # as a share of the first
_FROZEN_SHARE = 0.2  # of the epochs, at the end


@dataclass(eq=False, repr=False, kw_only=True)
class CoinClassifier(RandomlyWired):
    """COIN: the tuples that LogicWiSARD keeps, each voting +1 or -1 for every class, and a bias.

    The votes are trained as a binary network with batch normalisation and a squared hinge loss. All classes
    share one scale, and the last fifth of the epochs trains with the rounded bias, so the model is exactly
    the network that was trained.

    A parameter left at `None` sizes itself to the data. `model_.training.settings` has the values used.
    `tables`, `shift`, `epochs`, `checkpoint`, `random_state`, `n_jobs`, `verbose` and the attributes are those of
    `SoonClassifier`. `device` can only be "cpu".

    Parameters
    ----------
    bits : int, optional
        Thresholds on each numeric column: 24 for narrow data, down to 2 for wide data.
    thermometer : {"distributive", "gaussian", "linear", "ripple"}, optional
        Where the thresholds go. By default ripple for 8-bit images, and otherwise distributive.
    tuple_size : int, optional
        Bits that each table reads, up to 64. Given this, every bit is read exactly once.
    bleach : int, optional
        A tuple becomes a minterm if some class has seen it this often.
    table_size : str or int, optional
        A budget such as "16KiB", or in bytes, to fill with the commonest tuples. A minterm takes one bit for
        each pin and each class.
    tolerance : float, default=0.005
        Without `bleach` or `table_size`, the threshold is the highest at which LogicWiSARD's validation
        accuracy is this close to its best.
    batch_size : int, default=100
    learning_rate : float, default=0.03
        Adam's first rate, for latent weights in [-1, 1]. It falls smoothly to a hundredth of that.
    """

    method = "coin"

    tuple_size: TupleSize | None = None
    bleach: Count | None = None
    tolerance: Share = 0.005
    shift: Shift = 0
    epochs: Count | None = None
    batch_size: Annotated[int, Meta(ge=2, le=2**31)] = 100
    learning_rate: Positive = 0.03
    device: Device = "cpu"
    checkpoint: Any = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.device != "cpu":
            raise LutsmithError("COIN has no GPU kernels; leave the device out, or use the lut, soon or uleen model")

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Network:
        check_shift(examples, self.shift)
        pixels = examples.inputs.are_bytes and examples.inputs.picture is not None
        bits, settings = self._encoding(examples, _ROW_BITS, "ripple" if pixels else "distributive")
        size = self.tuple_size or min(len(bits), math.ceil(_PINS_PER_DOUBLING * math.log2(len(examples) + 1)))
        self._check_budget(size + examples.classes, "one minterm")
        wires = random_tuples(len(bits), size, self._table_count(len(bits), size, _ENOUGH_TABLES), rng)
        seen, held = calibration_split(examples, rng)
        progress.stage("counting", len(seen))
        counter = MintermCounter.empty(bits, wires, examples.classes).plus(seen, thread_count(self.n_jobs), progress)
        threshold = self._threshold(counter, held)
        check_threshold(counter, self.bleach)
        bank = counter.bank(threshold)
        trainer = MintermTrainer(bits, bank, bank.entries.astype(np.float32))
        epochs = self.epochs or usual_epochs(len(examples), _READ_WORK * len(wires) * class_groups(examples))
        with checkpointed(self, examples, rng) as checkpoint:
            network = self._train(trainer, (examples, seen, held), epochs, rng, progress, checkpoint)
        settings = self._settings(
            settings | {"tuple_size": size, "tables": len(wires), "bleach": threshold, "epochs": epochs}
        )
        return replace(network, training=Training(settings=settings, losses=network.training.losses))

    def _threshold(self, counter: MintermCounter, held: Examples) -> int:
        if self.bleach is not None or self.table_size is not None:
            return max(self.bleach or 1, counter.least_threshold(self._budget()))
        some = held.take(np.arange(min(len(held), most_validation_rows(len(counter.wires), held.classes))))
        return choose_threshold(counter, some, 1, self.tolerance, thread_count(self.n_jobs))[0]

    def _train(
        self,
        trainer: MintermTrainer,
        parts: tuple[Examples, Examples, Examples],
        epochs: int,
        rng: np.random.Generator,
        progress: Progress,
        checkpoint: Checkpoint,
    ) -> Network:
        """Probabilities are calibrated early, on the held rows, which then join the rest."""
        (examples, seen, held), threads = parts, thread_count(self.n_jobs)
        early, logit_scale, losses = -(-epochs // 6), 1.0, []
        norm_rate = np.clip(_NORM_TRAVEL * self.batch_size / (epochs * len(examples)), *_NORM_RATES)
        if saved := checkpoint.resume():
            trainer.restore(saved)
            logit_scale, losses = float(saved["logit_scale"]), saved["losses"].tolist()

        def state() -> State:
            return trainer.saved() | {"logit_scale": logit_scale, "losses": losses}

        progress.stage("training", (epochs - len(losses)) * len(examples))
        for epoch in range(len(losses), epochs):
            rows, decay, total = seen if epoch < early else examples, _LAST_RATE ** (epoch / epochs), 0.0
            order, shifts = rows.draw(len(rows), rng), random_shifts(len(rows), self.shift, rng)
            epoch_rows = Epoch(rows, order, shifts, self.learning_rate * decay, self.batch_size)
            is_frozen = epoch >= max(1, int((1 - _FROZEN_SHARE) * epochs))
            for count, loss in trainer.learn(epoch_rows, None if is_frozen else norm_rate * decay, threads):
                total += count * loss
                progress.advance(count, loss)
            losses.append(round(total / len(rows), 6))
            if epoch + 1 == early:
                scores = held.scores(trainer.network(examples), threads)
                logit_scale = fit_logit_scale(scores, held.targets, held.weights)
            checkpoint.offer(state)
        return replace(trainer.network(examples, logit_scale), training=Training(losses=tuple(losses)))
