"""The estimator for learned wiring."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from sklearn.utils.validation import check_is_fitted

from lutsmith.errors import LutsmithError
from lutsmith.kernels.threads import thread_count
from lutsmith.learn.checkpoint import checkpointed
from lutsmith.learn.device import Device, check_device
from lutsmith.learn.estimator import Count, TableClassifier
from lutsmith.learn.examples import Examples
from lutsmith.learn.progress import Progress
from lutsmith.learn.wiring.budget import Budget, FlashBudget, LutBudget
from lutsmith.learn.wiring.candidates import candidate_bits
from lutsmith.learn.wiring.final import FinalTraining, Plan
from lutsmith.learn.wiring.on_cpu import OnCpu
from lutsmith.learn.wiring.pilots import Pilots
from lutsmith.learn.wiring.trainer import Catalogue, Recipe
from lutsmith.learn.wiring.tuning import Tuner, first_size, scheduled
from lutsmith.limits import MAX_MODEL_BYTES
from lutsmith.model.core import Model
from lutsmith.model.flash import check_mcu
from lutsmith.model.sizes import parse_size

_FEWEST_TUNING_ROWS = 60  # with fewer, held-out rows say more about chance than about settings
_MOST_TABLES = 20_000
_MOST_UNASKED_TABLES = 1024


@dataclass(eq=False, repr=False, kw_only=True)
class LUTClassifier(TableClassifier):
    """Six-input lookup tables whose wires, entries and votes are all learned.

    Give at most one budget. With none, the model is the smallest that is within noise of the best on held-out rows.
    Every other setting is chosen on held-out rows too, unless you fix it.

    Parameters
    ----------
    table_size : bytes of table content, as a number or like "2KiB".
    flash : bytes of tables, wires, thresholds and code in the exported C.
    mcu : the one chip whose code `flash` counts. By default the model fits each of the chips that `profile` knows.
    luts : six-input LUTs of the exported parallel circuit, encoder and argmax included.
    class_weight : "balanced", or a weight for each label.
    effort : multiplies the number of sweeps of the final training.
    sharpness : how far the tables together can move a logit. Low values suit noisy data.
    augment : whether warps of images and jitter of rows are tried.
    differences : whether bits may compare two columns.
    frontend : how files become rows, for the model to carry. Its code counts towards `flash`.
    device : "cpu", or "cuda" to run the final training on an NVIDIA GPU.
    checkpoint : a folder in which a long fit saves its state. The same fit, started again, goes on from there.
    random_state : the same seed gives the same model, byte for byte, whatever `n_jobs` is.
    n_jobs : threads; by default one for each core.
    verbose : whether to show progress; by default only on a terminal.
    """

    method = "lut"

    table_size: str | int | None = None
    flash: str | int | None = None
    mcu: str | None = None
    luts: Count | None = None
    class_weight: Literal["balanced"] | dict[Any, float] | None = None
    effort: Annotated[float, msgspec.Meta(gt=0, le=1000)] = 1.0
    sharpness: Annotated[float, msgspec.Meta(ge=0.01, le=100)] | None = None
    augment: bool = True
    differences: bool | None = None
    frontend: Any = None
    device: Device = "cpu"
    checkpoint: Any = None
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: bool | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:  # type: ignore[override]
        """Learn from rows `X` (an array, images or a data frame) and labels `y`.

        Rows that share a value of `groups` stay together whenever rows are held back for validation.
        """
        self._chosen: Plan | None = None
        return self._fit(X, y, sample_weight, groups)

    def refit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn afresh from other rows of the same kind, with the settings that the last `fit` chose."""
        check_is_fitted(self, "model_")
        return self._fit(X, y, sample_weight, groups)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_device(self.device)
        if self.mcu is not None:
            check_mcu(self.mcu)
            if self.flash is None:
                raise LutsmithError("mcu only says how a flash budget is counted; give flash too")
        limits = self._limits()
        if len(limits) > 1:
            raise LutsmithError(f"give one budget, not {' and '.join(kind.name for kind in limits)}")

    def _limits(self) -> dict[type[Budget], int]:
        given = {Budget: self.table_size, FlashBudget: self.flash, LutBudget: self.luts}
        return {kind: parse_size(limit) for kind, limit in given.items() if limit is not None}

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Model:
        with checkpointed(self, examples, rng) as checkpoint:
            kind, limit = next(iter(self._limits().items()), (Budget, MAX_MODEL_BYTES))
            budget = kind(limit, examples, self.frontend, self.mcu)
            catalogue = Catalogue(candidate_bits(examples, self.differences is not False, rng), budget)
            budget.check(catalogue.bits)
            saved = checkpoint.resume()
            self._chosen = Plan.of(saved) if saved else self._chosen or self._plan(catalogue, rng, progress)
            training = FinalTraining(catalogue, self._chosen, self._device(), rng)
            if saved is not None:
                training.restore(saved)
            return training.run(progress, checkpoint)

    def _device(self) -> OnCpu:
        if self.device == "cpu":
            return OnCpu(thread_count(self.n_jobs))
        from lutsmith.learn.wiring.on_card import OnCard

        return OnCard()

    def _plan(self, catalogue: Catalogue, rng: np.random.Generator, progress: Progress) -> Plan:
        budget, examples, sized = catalogue.budget, catalogue.budget.examples, bool(self._limits())
        # Past about a table for each row, more tables learn nothing more.
        most = min(_MOST_TABLES if sized else _MOST_UNASKED_TABLES, max(len(examples), 256), budget.first_guess())
        tables = most if sized else min(most, first_size(examples))
        has_sums = len(catalogue.plain) < len(catalogue.bits)
        start = Recipe(tables, float(self.sharpness or 4.0), differences=has_sums)
        if len(examples) < _FEWEST_TUNING_ROWS:
            untuned = replace(start, sharpness=float(self.sharpness or 2.0))
            return Plan(scheduled(untuned, examples, thorough=False), 1.0, False)
        # Pilots are too short to get the good of an image's many differences, so they only judge those that cost.
        free = budget.predictable and examples.image_shape is not None
        settled = {
            "sharpness": self.sharpness,
            "augmentation": not self.augment,
            "differences": self.differences or free or not has_sums,
        }
        pilots = Pilots(catalogue, rng, thread_count(self.n_jobs), progress)
        tuner = Tuner(pilots, examples, start, {name for name, given in settled.items() if given})
        tuner.tune()
        if not sized:
            tuner.choose_size(2 * budget.fewest_tables, most)
        return Plan(tuner.final_recipe(self.effort), tuner.best.confidence, sized and most == budget.first_guess())
