"""`lutsmith.train`, which is the `train` command without its printing."""

import os
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from lutsmith.data import Dataset, Options, load_dataset
from lutsmith.errors import LutsmithError
from lutsmith.files import PathLike, check_output, is_stream
from lutsmith.learn.registry import DEFAULT_METHOD, make_estimator
from lutsmith.runtime.model import Model
from lutsmith.workflow.fitting import Say, fit_and_score
from lutsmith.workflow.splitting import without_copied_tests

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

    def run(self, say: Say) -> Model:
        model = fit_and_score(self.estimator, self.dataset, self.holdout, self.seed, say)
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
    **others: Any,
) -> Job:
    """Of the `others`, those that are not `Options` of the readers are parameters of the estimator."""
    if output is not None:
        check_output(Path(output), "model", *(each for each in (data, test) if isinstance(each, str | os.PathLike)))
    if holdout is not None and not (isinstance(holdout, int | float) and 0 <= holdout <= _MOST_HELD_OUT):
        raise LutsmithError(f"holdout={holdout!r} is not allowed: give a share from 0 to {_MOST_HELD_OUT}")
    options = _options({field.name: others.pop(field.name) for field in fields(Options) if field.name in others})
    settings = {"verbose": None} | {name: value for name, value in others.items() if value is not None} | (set or {})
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
    dataset = load_dataset(data, options, test)
    if holdout is not None and dataset.test is not None:
        raise LutsmithError("there is test data to score on, so --holdout would do nothing; leave it out")
    return Job(estimator, without_copied_tests(dataset), holdout, seed, output)


def _options(given: dict[str, Any]) -> Options:
    """They may be spelt as on the command line."""
    if isinstance(size := given.get("size"), str | int):
        if not (found := re.fullmatch(r"([1-9][0-9]{0,5})(?: ?[xX] ?([1-9][0-9]{0,5}))?", str(size).strip())):
            raise LutsmithError(f"cannot read --size {size!r}; write width and height like 32x24, or 32 for a square")
        given["size"] = int(found[1]), int(found[2] or found[1])
    return Options(**given)
