"""The training whose model is kept. It must end within the budget, with calibrated logits, and be resumable."""

import math
from dataclasses import asdict, replace
from typing import Any

import msgspec
import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.base.checkpoint import Checkpoint, State
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.losses.base import Loss
from lutsmith.learn.lut.batches import BatchLoss, Sampler
from lutsmith.learn.lut.cpu.backend import CpuBackend
from lutsmith.learn.lut.ensemble import Ensemble
from lutsmith.learn.lut.trainer import CandidateBits, Hyperparameters, Trainer
from lutsmith.model import Network, Training

_RESIZES = (0.15, 0.3, 0.45, 0.6)  # stages at which the number of tables is matched to the budget
_DEEPEST_CUT = 0.15
_CALIBRATION_ROWS, _CALIBRATION_GROUPS = 1_000, 100
_ROWS_TO_SPARE = 20_000


class Plan(msgspec.Struct):
    """What tuning decided."""

    params: Hyperparameters
    calibration: float  # the factor on training's logits that calibrates them
    floats: bool | None = None  # under a flash budget: whether the sketch starts from floats

    def settings(self) -> dict[str, Any]:
        """As the estimator's parameters."""
        params = self.params
        strengths = {name: value for name, value in asdict(params.augmentation).items() if value}
        return strengths | {
            "augment": bool(strengths),
            "sharpness": params.sharpness,
            "differences": params.differences,
            "categories_first": params.categories_first,
            "tables": params.tables,
            "sweeps": params.sweeps,
            "batch_size": params.rows,
            "calibration": self.calibration,
            "floats": self.floats,
        }

    @classmethod
    def of(cls, state: State) -> Plan:
        return msgspec.json.decode(state["plan"].item(), type=cls)


class FinalTraining:
    def __init__(
        self, candidates: CandidateBits, plan: Plan, loss: Loss, backend: CpuBackend, rng: np.random.Generator
    ) -> None:
        self._budget, self._plan = candidates.budget, plan
        examples = self._budget.examples
        self._everything, self._held = backend.augmenter(examples), None
        self._trainer = Trainer(Sampler(backend, self._everything, loss), candidates, plan.params, rng)
        self._losses: list[float] = []
        if len(examples) >= _ROWS_TO_SPARE:
            # These rows calibrate the logits better than validation fits do, and join the rest once the wires are set.
            seen, held = examples.split(_CALIBRATION_ROWS / len(examples), np.random.default_rng(0))
            if len(held) <= 2 * _CALIBRATION_ROWS and len(np.unique(held.groups)) >= _CALIBRATION_GROUPS:
                self._trainer.sampler.augmenter, self._held = self._everything.on(seen), held

    def restore(self, state: State) -> None:
        trainer = self._trainer
        trainer.ensemble = replace(trainer.ensemble, **{name: state[name] for name in Ensemble.LEARNED})
        trainer.batch_loss, self._losses = BatchLoss(*state["batch_loss"].tolist()), state["losses"].tolist()

    def _state(self) -> State:
        ensemble = {name: getattr(self._trainer.ensemble, name) for name in Ensemble.LEARNED}
        plan = msgspec.json.encode(self._plan).decode()
        return ensemble | {"plan": plan, "losses": self._losses, "batch_loss": self._trainer.batch_loss}

    def run(self, progress: Progress, checkpoint: Checkpoint) -> Network:
        params, trainer = self._plan.params, self._trainer
        # A number of tables that the budget set is only a guess at how many fit.
        fills_budget = params.tables >= self._budget.first_guess()
        resizes = {int(stage * params.sweeps) for stage in _RESIZES if fills_budget}
        progress.stage("training", params.sweeps - len(self._losses))
        for sweep in range(len(self._losses), params.sweeps):
            checkpoint.offer(self._state)
            if sweep >= params.wiring_sweeps:
                trainer.sampler.augmenter = self._everything
            trainer.sweep(sweep, progress.advance)
            self._losses.append(round(trainer.batch_loss.loss, 6))
            if sweep == params.wiring_sweeps - 1:
                self._shrink()
                self._calibrate()
            elif sweep in resizes and sweep > 1 and not self._budget.predictable:
                count = min(2 * len(trainer.ensemble), 2 * params.tables, self._budget.fitting_count(trainer.ensemble))
                self._resize(max(self._budget.fewest_tables, count))
        while self._shrink():
            self._polish()
        trained = self._budget.network(trainer.ensemble)
        head = replace(trained.head, logit_scale=trainer.scale * self._plan.calibration)
        return replace(trained, head=head, training=Training(losses=tuple(self._losses)))

    def _polish(self) -> None:
        self._trainer.sweep(self._plan.params.sweeps, lambda share, loss: None)

    def _resize(self, count: int) -> None:
        """Tables that back each other up each seem worthless, so a deep cut is made in steps, weighing them anew."""
        trainer = self._trainer
        while count < (kept := math.floor(len(trainer.ensemble) * (1 - _DEEPEST_CUT))):
            trainer.ensemble = trainer.ensemble.resized(kept)
            self._polish()
        trainer.ensemble = trainer.ensemble.resized(count)

    def _calibrate(self) -> None:
        if (held := self._held) is not None:
            raw = self._trainer.scale * held.scores(self._trainer.ensemble.network(held))
            *_, self._plan.calibration = self._trainer.sampler.loss.validate(raw, held.targets, held.weights)

    def _shrink(self) -> bool:
        """Drop tables until the rest fit, and say whether any had to go."""
        budget, ensemble = self._budget, self._trainer.ensemble
        count = budget.fitting_count(ensemble)
        if count == 0:
            raise LutsmithError(
                f"{budget.name} of {budget.limit:,} {budget.unit} is too small for this data; "
                f"one table takes {budget.cost(ensemble.resized(1)):,}"
            )
        if count < len(ensemble):
            self._resize(count)
        return count < len(ensemble)
