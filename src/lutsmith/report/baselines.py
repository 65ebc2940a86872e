"""Two yardsticks: always answering the commonest class, and boosted trees."""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from lutsmith.model import Array
from lutsmith.model.stages.window_statistics import WindowStatistics
from lutsmith.model.training import UNKNOWN
from lutsmith.report.scores import Score
from lutsmith.runtime.model import Model
from lutsmith.runtime.spectra import window_logs
from lutsmith.splits.folds import assign_folds
from lutsmith.splits.groups import find_groups

_FOLDS = 3
_STRETCHES = 8  # of a word
# These bound the trees' training to about half a minute.
_MOST_WORK = 80_000_000  # rows x inputs x classes
_MOST_TREES = 2000
_WIDE = 2000  # inputs x classes


class Entry(NamedTuple):
    name: str
    score: Score
    remark: str = ""


class Examples(NamedTuple):
    codes: Array
    classes: Array


def majority(model: Model, score: Score) -> Entry:
    counts = model.training.class_counts
    commonest = int(np.argmax(counts if len(counts) == score.classes else score.support))
    cells = tuple((truth, commonest, rows) for truth, _, rows in score.cells)
    return Entry("Majority class", Score(score.classes, cells), f"always {model.labels[commonest]}")


def boosted(model: Model, train: Examples, test: Examples) -> Entry:
    score, rows = _fit_and_score(model, train, test)
    sampled = f" of the {len(train.classes):,}" if rows < len(train.classes) else ""
    return Entry("Boosted trees", score, _remark(model, f"trained on {rows:,}{sampled} training rows"))


def cross_validated(model: Model, examples: Examples, groups: Array | None) -> Entry | None:
    """For when the training rows are not to hand. `None` if there are too few groups to divide."""
    groups = find_groups(examples.codes.reshape(-1, *model.inputs.shape), examples.classes, groups).groups
    folds = assign_folds(examples.classes, groups, 1 / _FOLDS, np.random.default_rng(0))
    if folds.max() < _FOLDS - 1:
        return None
    score = Score(len(model.labels))
    for fold in range(folds.max() + 1):
        train, test = (
            Examples(examples.codes[rows], examples.classes[rows]) for rows in (folds != fold, folds == fold)
        )
        score += _fit_and_score(model, train, test)[0]
    return Entry("Boosted trees", score, _remark(model, f"cross-validated in {_FOLDS} folds of these rows"))


def _statistics(model: Model, codes: Array) -> Array:
    if spectrum := model.network.spectrum:
        values = spectrum.levelled(window_logs(spectrum, np.ascontiguousarray(codes), np.arange(len(codes))))
        parts = np.array_split(values, min(spectrum.frames, _STRETCHES if spectrum.has_level else 1), axis=1)
        return np.hstack([*(part.mean(axis=1) for part in parts), values.std(axis=1)])
    pieces = np.array_split(codes, -(-codes.size // (1 << 22)))
    return np.concatenate(list(map(WindowStatistics(*model.inputs.shape).evaluate, pieces)))


def _remark(model: Model, remark: str) -> str:
    statistics = "the means of bands" if model.network.spectrum else "window statistics"
    return remark + f", as {statistics}" * model.network.slides


def _fit_and_score(model: Model, train: Examples, test: Examples) -> tuple[Score, int]:
    """The score, and the number of rows trained on."""
    inputs, classes = model.inputs, len(model.labels)
    if model.network.slides:  # trees on raw samples would be no yardstick
        train, test = (Examples(_statistics(model, part.codes), part.classes) for part in (train, test))
    breadth = train.codes.shape[1] * classes
    usable = np.random.default_rng(0).permutation(np.flatnonzero(train.classes != UNKNOWN))
    rows = usable[: max(2000, min(200_000, _MOST_WORK // breadth))]
    if len(np.unique(train.classes[rows])) < 2:
        return Score.of(test.classes, np.full(len(test.classes), max(0, train.classes.max())), classes), len(rows)
    bins, leaves, most_rounds = (255, 31, 100) if breadth < _WIDE else (31, 15, 40)
    rounds = int(np.clip(_MOST_TREES // classes, 5, most_rounds))
    trees = HistGradientBoostingClassifier(
        max_iter=rounds,
        learning_rate=min(0.3, 10 / rounds),
        max_leaf_nodes=leaves,
        max_bins=bins,
        max_features=min(1.0, _WIDE / breadth + 0.1),
        min_samples_leaf=int(np.clip(len(rows) // (4 * classes), 1, 20)),
        l2_regularization=1.0,  # without it, very rare classes make training diverge
        categorical_features=[at for at, names in inputs.categories.items() if len(names) + 2 <= bins] or None,
        early_stopping=False,
        random_state=0,
    ).fit(train.codes[rows], train.classes[rows])
    step = max(1, (1 << 24) // len(inputs))
    predicted = [trees.predict(test.codes[start : start + step]) for start in range(0, len(test.codes), step)]
    return Score.of(test.classes, np.concatenate(predicted), classes), len(rows)
