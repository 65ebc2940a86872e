"""The estimator for learned wiring."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from lutsmith.columns.frames import as_rows
from lutsmith.errors import LutsmithError
from lutsmith.jit.threads import thread_count
from lutsmith.learn.augment.augmenter import Augmentation
from lutsmith.learn.base.checkpoint import checkpointed
from lutsmith.learn.base.device import Device, check_device
from lutsmith.learn.base.estimator import ClassWeight, Count, Positive, TableClassifier
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.losses.cross_entropy import CrossEntropy
from lutsmith.learn.lut.budget import Budget, FlashBudget, LutBudget
from lutsmith.learn.lut.candidates import candidate_bits
from lutsmith.learn.lut.cpu.backend import CpuBackend
from lutsmith.learn.lut.final import FinalTraining, Plan
from lutsmith.learn.lut.trainer import CandidateBits, Hyperparameters
from lutsmith.learn.lut.tuning import Tuner, first_size, scheduled
from lutsmith.learn.lut.validation import CrossValidation
from lutsmith.learn.signals import SignalLearner
from lutsmith.learn.sliding.budget import Limits
from lutsmith.learn.sliding.trainer import Settings
from lutsmith.limits import MAX_MODEL_BYTES
from lutsmith.lower.mcu.chips import MCUS, check_mcu
from lutsmith.model import Array, Bits, Firmware, Inputs, Label, Network, SignalFrontend, SoundFrontend, WindowFrontend
from lutsmith.model.axes import axes_of, check_axes
from lutsmith.notes import listed, note
from lutsmith.runtime.windows import as_numbers, signal_inputs, stacked
from lutsmith.sizes import parse_size

_FEWEST_TUNING_ROWS = 60  # with fewer, held-out rows say more about chance than about settings
_MOST_TABLES = 20_000
_MOST_UNASKED_TABLES = 1024
_FIXED_SETTINGS = (
    *("luts", "sharpness", "differences", "categories_first", "sweeps", "batch_size"),
    *("shift", "slide", "flip", "blend"),
)

_Strength = Annotated[float, msgspec.Meta(ge=0, le=100)]
_Rows = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]


@dataclass(eq=False, repr=False, kw_only=True)
class LUTClassifier(TableClassifier):
    """Six-input lookup tables whose wires, entries and votes are all learned.

    Give at most one of `table_size`, `flash` and `luts`. With none, the model is the smallest that is within noise of
    the best on held-out rows. Every other setting is chosen on held-out rows too, unless you fix it.

    With `axes` that name time, a row is a window of a signal, and the tables slide along it. Series may differ in
    length: give a list of them, or pad them with NaN.

    Parameters
    ----------
    table_size : bytes of table content, as a number or like "2KiB".
    flash : bytes of all that the exported sketch calls: tables, wires, thresholds, conversion, labels and code.
    floats : whether that sketch starts from floats. By default it does, unless that clearly costs accuracy.
    ram : bytes of the inputs or a stream's state, and the stack.
    mcu : the one chip whose code `flash` counts, and whose flash and RAM the model must fit. By default `flash` holds
        on each of the chips that `profile` knows.
    luts : six-input LUTs of the exported parallel circuit, encoder and argmax included.
    axes : what a row is: "time", "time,channel", "channel,time", "y,x" or "y,x,channel".
    spectrum : whether a signal is read through a spectrum. By default a fast one is, unless that validates worse.
    step_instructions : for a signal, about the most instructions that an average time step may take.
    penalty : for a signal, the ridge penalty of the teacher that the tables learn from.
    class_weight : "balanced", or a weight for each label.
    effort : multiplies the number of sweeps of the final training or, for a signal, of candidate tables.
    sharpness : how far the tables together can move a logit. Low values suit noisy data.
    augment : whether warps of images and signals, and jitter of rows and signals, are tried.
    shift, slide, warp, flip, jitter, blend, rotate : give any of these to fix the augmentation. 1 is a usual strength.
    differences : whether bits may compare two columns.
    categories_first : whether columns of many categories are learned before the rest.
    tables : how many to train, unless the budget allows fewer.
    sweeps : passes over the tables in the final training.
    batch_size : the rows that its first and its last sweep learn from.
    calibration : the factor on training's logits that makes probabilities of them.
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
    floats: bool | None = None
    mcu: str | None = None
    luts: Count | None = None
    ram: str | int | None = None
    axes: str | Sequence[str] | None = None
    spectrum: bool | None = None
    step_instructions: Count | None = None
    penalty: Positive | None = None
    class_weight: ClassWeight = None
    effort: Annotated[float, msgspec.Meta(gt=0, le=1000)] = 1.0
    sharpness: Annotated[float, msgspec.Meta(ge=0.01, le=100)] | None = None
    augment: bool = True
    shift: _Strength | None = None
    slide: _Strength | None = None
    warp: _Strength | None = None
    flip: bool | None = None
    jitter: _Strength | None = None
    blend: _Strength | None = None
    rotate: _Strength | None = None
    differences: bool | None = None
    categories_first: bool | None = None
    tables: Annotated[int, msgspec.Meta(ge=1, le=_MOST_TABLES)] | None = None
    sweeps: Annotated[int, msgspec.Meta(ge=2, le=1_000_000)] | None = None
    batch_size: tuple[_Rows, _Rows] | None = None
    calibration: Positive | None = None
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
        with self._all_or_nothing():
            self._chosen: Any = None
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
        if self.floats is not None and self.flash is None and self.mcu is None:
            raise LutsmithError("floats only says how a flash budget is counted; give flash too")
        if self.luts is not None and (self.mcu is not None or self.ram is not None):
            raise LutsmithError(
                "luts is a budget for an FPGA, and mcu and ram are for a microcontroller; give one kind"
            )
        axes_of(self.axes)
        self._firmware()
        limits = self._limits()
        if len(limits) > 1:
            raise LutsmithError(f"give one budget, not {' and '.join(kind.name for kind in limits)}")

    def _limits(self) -> dict[type[Budget], int]:
        given = {Budget: self.table_size, FlashBudget: self.flash, LutBudget: self.luts}
        return {kind: parse_size(limit) for kind, limit in given.items() if limit is not None}

    def _firmware(self) -> Firmware:
        """A chip's own flash and RAM are limits too."""
        flash, ram = (None if size is None else parse_size(size) for size in (self.flash, self.ram))
        if self.mcu is None:
            return Firmware(flash=flash, ram=ram)
        chip = MCUS[mcu := check_mcu(self.mcu)]
        for name, limit, size in (("flash", flash, chip.flash), ("RAM", ram, chip.ram)):
            if mcu == "atmega328p" and limit is not None and limit > size:  # a Cortex core comes in many sizes
                raise LutsmithError(f"the {mcu} has {size:,} bytes of {name}, not {limit:,}; give a smaller budget")
        own_flash = chip.free_flash if self.table_size is None else None
        return Firmware(mcu, flash=own_flash if flash is None else flash, ram=chip.free_ram if ram is None else ram)

    def fixed_settings(self) -> list[str]:
        """Those that are given, and that only tables at fixed places have."""
        given = [name for name in _FIXED_SETTINGS if getattr(self, name) is not None]
        return given + ["device"] * (self.device != "cpu")

    @property
    def _slides(self) -> bool:
        return "time" in axes_of(self.axes) and not self.fixed_settings()

    def _checked_rows(self, X: Any, least: int = 1) -> Any:
        if "time" in (axes := axes_of(self.axes)):
            X = as_numbers(as_rows(stacked(X, -(axes[0] == "channel"))))
        return super()._checked_rows(X, least)

    def _rows_to_predict(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return X if self.model_.inputs.is_signal else super()._rows_to_predict(X)

    def _inputs(self, X: Any) -> Inputs:
        check_axes(axes := axes_of(self.axes), X.shape)
        if self._slides and isinstance(self.frontend, SoundFrontend):
            return self.frontend.inputs()
        if self._slides:
            return signal_inputs(X, channels_first=axes[0] == "channel")
        for name in ("spectrum", "step_instructions", "penalty", "rotate"):
            if getattr(self, name) is not None:
                raise LutsmithError(f"{name} is for tables that slide along a signal; leave it out")
        if "time" in axes:
            note(f"with {listed(self.fixed_settings())} the tables cannot slide, so each reads fixed time steps")
            return super()._inputs(X.reshape(len(X), -1))
        if not isinstance(self.frontend, WindowFrontend):
            return super()._inputs(X)
        # Converting a window's features would take more flash than many tables do.
        counts_flash = self._firmware().flash is not None
        return self.frontend.feature_inputs() if counts_flash else replace(super()._inputs(X), single=False)

    def _signal_limits(self, inputs: Inputs, labels: tuple[Label, ...]) -> Limits:
        length, channels = inputs.shape
        unnamed = SignalFrontend(channels=tuple(f"x{at}" for at in range(channels)), length=length, hop=length)
        frontend = self.frontend if isinstance(self.frontend, SignalFrontend) else unnamed
        limits = self._limits().get(Budget), self.tables, self.step_instructions
        return Limits(inputs, labels, frontend, self._firmware(), *limits)

    def check_signal_budget(self, inputs: Inputs, labels: tuple[Label, ...], samples: Array) -> Firmware:
        """Raises if not even a few tables fit, for rows such as `samples[rows, time, channels]`."""
        return self._signal_learner(self._signal_limits(inputs, labels)).budgets(samples)[-1].firmware

    def _signal_learner(self, limits: Limits) -> SignalLearner:
        warp = self.warp if self.augment else self.warp or 0.0  # with any strength given, no other is tried
        given = Settings(self.penalty, warp, self.jitter, self.rotate, self.calibration)
        is_sized, threads = bool(self._limits() or self.tables), thread_count(self.n_jobs)
        return SignalLearner(limits, given, self.spectrum, self.floats, self.effort, is_sized, threads)

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Network:
        network, chosen = (self._learn_sliding if self._slides else self._learn_fixed)(examples, rng, progress)
        return replace(network, training=replace(network.training, settings=self._settings(chosen)))

    def _learn_sliding(
        self, examples: Examples, rng: np.random.Generator, progress: Progress
    ) -> tuple[Network, dict[str, Any]]:
        learner = self._signal_learner(self._signal_limits(examples.inputs, examples.labels))
        with threadpool_limits(1, "blas"):
            network, self._chosen = learner.fit(examples, self._chosen, rng, progress)
        if len(network.head) > len(self.classes_):  # with the background that training made
            self.classes_ = network.head.label_array
        return network, asdict(self._chosen) | {"floats": None if self.flash is None else network.firmware.floats}

    def _learn_fixed(
        self, examples: Examples, rng: np.random.Generator, progress: Progress
    ) -> tuple[Network, dict[str, Any]]:
        # Apart, so that the final training is the same whether its settings were searched for or given.
        sampling, tuning = rng.spawn(2)
        with checkpointed(self, examples, rng) as checkpoint:
            saved = checkpoint.resume()
            plan = Plan.of(saved) if saved else self._chosen
            bits = candidate_bits(examples, self.differences is not False, sampling)
            self._chosen = plan = plan or self._plan(bits, examples, tuning, progress)
            candidates = CandidateBits(bits, self._budget(examples, plan.floats).settled(bits))
            training = FinalTraining(candidates, plan, CrossEntropy(), self._backend(), rng)
            if saved is not None:
                training.restore(saved)
            return training.run(progress, checkpoint), plan.settings() | {"effort": None}

    def _budget(self, examples: Examples, floats: bool | None) -> Budget:
        kind, limit = next(iter(self._limits().items()), (Budget, MAX_MODEL_BYTES))
        if (firmware := self._firmware()).flash is None:
            return kind(limit, examples, self.frontend, firmware)
        return FlashBudget(firmware.flash, examples, self.frontend, firmware, floats)

    def _backend(self) -> CpuBackend:
        if self.device == "cpu":
            return CpuBackend(thread_count(self.n_jobs))
        from lutsmith.learn.lut.cuda.backend import CudaBackend

        return CudaBackend()

    def _plan(self, bits: Bits, examples: Examples, rng: np.random.Generator, progress: Progress) -> Plan:
        budget = self._budget(examples, self.floats).settled(bits)
        candidates, floats = CandidateBits(bits, budget), getattr(budget, "floats", None)
        sized = bool(self._limits() or self.tables)
        # Past about a table for each row, more tables learn nothing more.
        useful = self.tables or min(_MOST_TABLES if sized else _MOST_UNASKED_TABLES, max(len(examples), 256))
        most = min(useful, budget.first_guess())
        strengths = {field.name: getattr(self, field.name) for field in fields(Augmentation)}
        strengths = {name: value for name, value in strengths.items() if value is not None}
        has_sums = len(candidates.plain) < len(candidates.bits)
        has_sums = has_sums and bool(self.differences or budget.affords_sums(candidates.bits))
        tables = most if sized else min(most, first_size(examples))
        start = Hyperparameters(
            tables, float(self.sharpness or 4.0), _checked(Augmentation(**strengths), examples), has_sums
        )
        start = replace(start, categories_first=bool(self.categories_first))
        # Validation fits are too short to gain from an image's many differences, so only those that cost are judged.
        free = budget.predictable and examples.inputs.picture is not None
        settled = {
            "sharpness": self.sharpness,
            "augmentation": strengths or not self.augment,
            "differences": self.differences or free or not has_sums,
            "categories_first": self.categories_first is not None or not len(candidates.categories),
        }
        if len(examples) < _FEWEST_TUNING_ROWS:
            params, calibration = (
                scheduled(replace(start, sharpness=float(self.sharpness or 2.0)), examples, False),
                1.0,
            )
        elif all([*settled.values(), sized, self.sweeps, self.calibration]):
            params, calibration = scheduled(start, examples, thorough=True), 1.0
        else:
            validation = CrossValidation(candidates, CrossEntropy(), rng, thread_count(self.n_jobs), progress)
            tuner = Tuner(validation, examples, start, {name for name, given in settled.items() if given})
            tuner.tune()
            if not sized:
                tuner.choose_size(2 * budget.fewest_tables, most)
            if floats and self.floats is None:
                more = min(useful, self._budget(examples, floats=False).settled(bits).first_guess())
                floats = not tuner.grow_if_clearly_better(more)
            params, calibration = tuner.final_hyperparameters(self.effort), tuner.best.calibration
        first, last = self.batch_size or params.rows
        params = replace(params, sweeps=self.sweeps or params.sweeps, rows=(first, last))
        return Plan(params, self.calibration or calibration, floats)


def _checked(augmentation: Augmentation, examples: Examples) -> Augmentation:
    for_images = examples.inputs.picture is not None
    for name, strength in asdict(augmentation).items():
        if strength and (name in ("jitter", "blend")) == for_images:
            raise LutsmithError(f"{name} is for {'tabular data' if for_images else 'images'}; leave it out")
    return augmentation
