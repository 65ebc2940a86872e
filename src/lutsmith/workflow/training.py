"""`lutsmith.train`, which is the `train` command without its printing."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from lutsmith.data import Dataset, Options
from lutsmith.data.loading import completed, read_dataset, with_groups
from lutsmith.errors import LutsmithError
from lutsmith.files import PathLike, check_output, is_stream
from lutsmith.learn.registry import DEFAULT_METHOD, make_estimator
from lutsmith.model import Array, AudioFrontend, SoundFrontend, WindowFrontend
from lutsmith.notes import listed, note
from lutsmith.runtime.model import Model
from lutsmith.workflow.fitting import Say, first_run_notice, fit_and_score
from lutsmith.workflow.splitting import held_windows, takes_to_score, without_copied_tests
from lutsmith.workflow.windows import affords_sliding, spectrum_refusal, with_chosen_windows

_MOST_HELD_OUT = 0.9


def train(data: Any, **options: Any) -> Model:
    """Train a model, score it on rows that it has not seen, and save it if `output` is given.

    `data` is whatever the `train` command takes, a data frame or other tabular data, or a pair of rows and labels.
    The options are the command's, as in `target="fault", flash="4KiB", drop=["serial"]`. An estimator's own
    parameters go in `set={"epochs": 20}`, or beside the rest. The score is in `model.training.evaluation`, and
    `lutsmith info` prints it.
    """
    return prepare(data, **options).run(say=lambda message: None)


@dataclass(frozen=True)
class Job:
    """A training whose options are checked and whose data is read."""

    estimator: Any
    dataset: Dataset
    holdout: float | None
    seed: int
    output: PathLike | None
    folds: list[Array] | None = None  # the rows to score on, if they had to be set aside early

    def run(self, say: Say) -> Model:
        model = fit_and_score(self.estimator, self.dataset, self.holdout, self.seed, say, folds=self.folds)
        if self.output is not None:
            model.save(self.output)
        return model


def prepare(
    data: Any,
    *,
    output: PathLike | None = None,
    test: Any = None,
    model: str = DEFAULT_METHOD,
    table_size: str | int | None = None,
    flash: str | int | None = None,
    luts: int | None = None,
    set: dict[str, Any] | None = None,
    holdout: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    device: str = "cpu",
    say: Say = lambda message: None,
    on_read: Callable[[Dataset], None] = lambda dataset: None,
    **others: Any,
) -> Job:
    """Of the `others`, those that are not `Options` of the readers are parameters of the estimator.

    `on_read` is given recordings as soon as they are read, since choosing their window takes a while.
    """
    if output is not None:
        check_output(Path(output), "model", *(each for each in (data, test) if isinstance(each, str | os.PathLike)))
    if holdout is not None and not (isinstance(holdout, int | float) and 0 <= holdout <= _MOST_HELD_OUT):
        raise LutsmithError(f"holdout={holdout!r} is not allowed: give a share from 0 to {_MOST_HELD_OUT}")
    set = dict(set or {})
    others |= {"axes": set.pop("axes")} if "axes" in set else {}
    options = _options({field.name: others.pop(field.name) for field in fields(Options) if field.name in others})
    settings = {"verbose": None} | {name: value for name, value in others.items() if value is not None} | set
    checkpoint = settings.get("checkpoint", True)
    if isinstance(checkpoint, bool) and "checkpoint" in settings:
        settings["checkpoint"] = None
    budgets: dict[str, Any] = {"table_size": table_size, "flash": flash, "luts": luts}
    estimator = make_estimator(model, seed=seed, n_jobs=jobs, settings=settings, **budgets)
    known = estimator.get_params()
    if device != "cpu":
        if "device" not in known:
            raise LutsmithError(f"the {model} model trains on the CPU only; leave out --device")
        estimator.set_params(device=device).check_parameters()
    if checkpoint is True and "checkpoint" in known and output is not None and not is_stream(output):
        estimator.set_params(checkpoint=f"{os.fspath(output)}.checkpoint")
    dataset = _read(estimator, data, options, test)
    has_test = test is not None or dataset.test is not None
    if holdout is not None and has_test:
        raise LutsmithError("there is test data to score on, so --holdout would do nothing; leave it out")
    if dataset.recordings is None:
        return Job(estimator, without_copied_tests(completed(dataset, options, test)), holdout, seed, output)
    on_read(dataset)
    # The stretches that give the score are set aside before the window is chosen.
    held = [] if has_test else takes_to_score(with_groups(dataset), holdout, seed)
    if dataset.schema.axes is not None:
        with first_run_notice(say):
            dataset = with_chosen_windows(estimator, dataset, options, held[0] if held else None, seed, say)
    dataset = without_copied_tests(completed(dataset, options, test))
    folds = [fold for each in held if (fold := held_windows(dataset, each)).any()]
    return Job(estimator, dataset, holdout, seed, output, None if dataset.test is not None else folds)


def _read(estimator: Any, data: Any, options: Options, test: Any) -> Dataset:
    """A signal is read for sliding tables, if the estimator and its budget allow them."""
    can_slide = "axes" in estimator.get_params()
    fixed = estimator.fixed_settings() if can_slide else []
    if options.features in ("words", "spectrum"):
        if fixed or not can_slide:
            raise LutsmithError(
                f"--features {options.features} is for the default model's sliding tables, which have no circuit; "
                f"leave out {listed(fixed) or '--model'}, or --features"
            )
        estimator.set_params(spectrum=True)
    dataset = read_dataset(data, options, test, slides=can_slide and not fixed)
    if isinstance(dataset.schema.frontend, SoundFrontend) and (refusal := spectrum_refusal(estimator, dataset)):
        if options.features:
            raise refusal
        note(f"{refusal}. So the model starts at float features, which your firmware must compute")
        return read_dataset(data, options, test)
    is_free = dataset.recordings is not None and dataset.schema.axes and not options.features
    if is_free and not affords_sliding(estimator, dataset):
        note("the flash budget leaves too little beside the code for sliding tables, so window statistics are used")
        return read_dataset(data, options, test)
    if isinstance(dataset.schema.frontend, AudioFrontend) and not options.features and not dataset.is_published:
        note("only sliding tables have a spectrum, so the model starts at float features, which firmware must compute")
    is_signal = isinstance(dataset.schema.frontend, WindowFrontend) or "time" in (options.axes or "")
    if is_signal and fixed and fixed != ["luts"] and options.features is None:
        note(f"with {listed(fixed)} the tables cannot slide along the signal, which usually costs accuracy")
    return dataset


def _options(given: dict[str, Any]) -> Options:
    """They may be spelt as on the command line."""
    if isinstance(size := given.get("size"), str | int):
        if not (found := re.fullmatch(r"([1-9][0-9]{0,5})(?: ?[xX] ?([1-9][0-9]{0,5}))?", str(size).strip())):
            raise LutsmithError(f"cannot read --size {size!r}; write width and height like 32x24, or 32 for a square")
        given["size"] = int(found[1]), int(found[2] or found[1])
    return Options(**given)
