"""The training whose model is kept. It must end within the budget, with calibrated logits, and be resumable."""

import math
from dataclasses import asdict, replace
from typing import Any

import msgspec
import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.calibration import fit_logit_scale
from lutsmith.learn.checkpoint import Checkpoint, State
from lutsmith.learn.progress import Progress
from lutsmith.learn.wiring.augment import Augmenter
from lutsmith.learn.wiring.network import Network
from lutsmith.learn.wiring.on_cpu import OnCpu
from lutsmith.learn.wiring.pool import Difficulty
from lutsmith.learn.wiring.trainer import Catalogue, Recipe, Trainer
from lutsmith.model.core import Model, Training

_RESIZES = (0.15, 0.3, 0.45, 0.6)  # stages at which the number of tables is matched to the budget
_DEEPEST_CUT = 0.15
_CALIBRATION_ROWS, _CALIBRATION_GROUPS = 1_000, 100
_ROWS_TO_SPARE = 20_000


class Plan(msgspec.Struct):
    """What tuning decided."""

    recipe: Recipe
    confidence: float  # the factor on training's logits that calibrates them
    floats: bool | None = None  # under a flash budget: whether the sketch starts from floats

    def settings(self) -> dict[str, Any]:
        """As the estimator's parameters."""
        recipe = self.recipe
        strengths = {name: value for name, value in asdict(recipe.augmentation).items() if value}
        return strengths | {
            "augment": bool(strengths),
            "sharpness": recipe.sharpness,
            "differences": recipe.differences,
            "categories_first": recipe.categories_first,
            "tables": recipe.tables,
            "sweeps": recipe.sweeps,
            "batch_size": recipe.rows,
            "calibration": self.confidence,
            "floats": self.floats,
        }

    @classmethod
    def of(cls, state: State) -> Plan:
        return msgspec.json.decode(state["plan"].item(), type=cls)


class FinalTraining:
    def __init__(self, catalogue: Catalogue, plan: Plan, device: OnCpu, rng: np.random.Generator) -> None:
        self._budget, self._plan = catalogue.budget, plan
        examples = self._budget.examples
        self._everything, self._held = Augmenter(examples, device), None
        self._trainer = Trainer(self._everything, catalogue, plan.recipe, rng)
        self._losses: list[float] = []
        if len(examples) >= _ROWS_TO_SPARE:
            # These rows calibrate the logits better than pilots do, and join the rest once the wires are set.
            seen, held = examples.split(_CALIBRATION_ROWS / len(examples), np.random.default_rng(0))
            if len(held) <= 2 * _CALIBRATION_ROWS and len(np.unique(held.groups)) >= _CALIBRATION_GROUPS:
                self._trainer.augmenter, self._held = self._everything.on(seen), held

    def restore(self, state: State) -> None:
        trainer = self._trainer
        trainer.network = replace(trainer.network, **{name: state[name] for name in Network.LEARNED})
        trainer.difficulty, self._losses = Difficulty(*state["difficulty"].tolist()), state["losses"].tolist()

    def _state(self) -> State:
        network = {name: getattr(self._trainer.network, name) for name in Network.LEARNED}
        plan = msgspec.json.encode(self._plan).decode()
        return network | {"plan": plan, "losses": self._losses, "difficulty": self._trainer.difficulty}

    def run(self, progress: Progress, checkpoint: Checkpoint) -> Model:
        recipe, trainer = self._plan.recipe, self._trainer
        # A number of tables that the budget set is only a guess at how many fit.
        fills_budget = recipe.tables >= self._budget.first_guess()
        resizes = {int(stage * recipe.sweeps) for stage in _RESIZES if fills_budget}
        progress.stage("training", recipe.sweeps - len(self._losses))
        for sweep in range(len(self._losses), recipe.sweeps):
            checkpoint.offer(self._state)
            if sweep >= recipe.wiring_sweeps:
                trainer.augmenter = self._everything
            trainer.sweep(sweep, progress.advance)
            self._losses.append(round(trainer.difficulty.loss, 6))
            if sweep == recipe.wiring_sweeps - 1:
                self._shrink()
                self._calibrate()
            elif sweep in resizes and sweep > 1 and not self._budget.predictable:
                count = min(2 * len(trainer.network), 2 * recipe.tables, self._budget.fitting_count(trainer.network))
                self._resize(max(self._budget.fewest_tables, count))
        while self._shrink():
            self._polish()
        return replace(
            self._budget.model(trainer.network),
            logit_scale=trainer.scale * self._plan.confidence,
            training=Training(losses=tuple(self._losses)),
        )

    def _polish(self) -> None:
        self._trainer.sweep(self._plan.recipe.sweeps, lambda share, loss: None)

    def _resize(self, count: int) -> None:
        """Tables that back each other up each seem worthless, so a deep cut is made in steps, weighing them anew."""
        trainer = self._trainer
        while count < (kept := math.floor(len(trainer.network) * (1 - _DEEPEST_CUT))):
            trainer.network = trainer.network.resized(kept)
            self._polish()
        trainer.network = trainer.network.resized(count)

    def _calibrate(self) -> None:
        if (held := self._held) is not None:
            scores = self._trainer.network.model(held).compiled.scores(held.codes, 1, held.rows)
            self._plan.confidence = fit_logit_scale(self._trainer.scale * scores, held.targets, held.weights)

    def _shrink(self) -> bool:
        """Drop tables until the rest fit, and say whether any had to go."""
        budget, network = self._budget, self._trainer.network
        count = budget.fitting_count(network)
        if count == 0:
            raise LutsmithError(
                f"{budget.name} of {budget.limit:,} {budget.unit} is too small for this data; "
                f"one table takes {budget.cost(network.resized(1)):,}"
            )
        if count < len(network):
            self._resize(count)
        return count < len(network)
