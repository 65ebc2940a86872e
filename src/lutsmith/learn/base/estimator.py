"""What every classifier shares: scikit-learn's conventions, and the way from users' data to `Examples`."""

import math
import os
from annotationlib import get_annotations
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Annotated, Any, ClassVar, Literal, Self

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from lutsmith.columns.frames import as_rows, column_names, is_frame
from lutsmith.errors import LutsmithError
from lutsmith.learn.base.columns import fit_inputs
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.limits import MAX_CLASSES, MAX_FEATURES, MAX_ROWS, check_limit
from lutsmith.lower.mcu.flash import finer_than_floats, without_floats
from lutsmith.model import Array, Inputs, Label, Network
from lutsmith.model.passes import tidy
from lutsmith.notes import listed
from lutsmith.runtime.convert import to_codes
from lutsmith.runtime.model import Model

Count = Annotated[int, msgspec.Meta(ge=1, le=2**31)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
ClassWeight = Literal["balanced"] | dict[Any, float] | None

_NO_EFFECT = ("n_jobs", "verbose", "device", "checkpoint", "frontend")  # on a model, or else kept elsewhere in it


class TableClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose `fit` leaves a `Model` in `model_`.

    A subclass names its `method` and implements `_learn`. The annotations of its `__init__` state what each
    parameter may be, and are enforced before any work.
    """

    method: ClassVar[str]
    model_: Model
    random_state: Any
    n_jobs: int | None
    verbose: bool | None

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Network:
        raise NotImplementedError

    def check_parameters(self) -> None:
        """Refuse settings that cannot work on any data."""
        check_annotations(self)
        seed, folder = self.random_state, getattr(self, "checkpoint", None)
        if not (
            isinstance(seed, np.random.RandomState | None) or (isinstance(seed, Integral) and 0 <= int(seed) < 2**32)
        ):
            raise LutsmithError(f"random_state={seed!r} is not allowed: give a whole number from 0 to {2**32 - 1}")
        if not isinstance(folder, str | os.PathLike | None):
            raise LutsmithError(f"checkpoint={folder!r} is not allowed: give the path of a folder, or none")

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from rows `X` (an array, images or a data frame) and labels `y`.

        Rows that share a value of `groups` stay together whenever rows are held back for validation.
        """
        return self._fit(X, y, None, groups)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        self.check_parameters()
        with self._all_or_nothing(), Progress(self.verbose) as progress:
            examples = self._examples(X, y, sample_weight, groups)
            self._adopt(self._learn(examples, self._rng(), progress), self._class_counts)
        return self

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails or is interrupted leaves the estimator as it was."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _settings(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """Parameters that train the same model again, as plain data, with the automatic ones as they were chosen."""
        given = _plain(self.get_params() | chosen | {"random_state": self._seed})
        if isinstance(weights := given.get("class_weight"), dict):
            given["class_weight"] = {str(label): weight for label, weight in weights.items()}
        return {name: value for name, value in given.items() if value is not None and name not in _NO_EFFECT}

    def _rng(self) -> np.random.Generator:
        """Without a seed one is drawn, so that the model can record it."""
        given = self.random_state
        self._seed = int(given if isinstance(given, Integral) else check_random_state(given).randint(2**31))
        return np.random.default_rng(check_random_state(self._seed).randint(2**31, size=4))

    def _adopt(self, network: Network, class_counts: Array) -> None:
        training = replace(network.training, method=self.method, class_counts=tuple(class_counts.tolist()))
        network = replace(tidy(network), training=training)
        self.model_ = Model(without_floats(network) if finer_than_floats(network) else network)

    def _examples(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, classes: Any = None, inputs: Inputs | None = None
    ) -> Examples:
        """`classes` and `inputs` are found from the data, unless an earlier batch has fixed them."""
        X = self._checked_rows(X)
        check_limit(len(X), MAX_ROWS, "rows", "train on a sample")
        check_limit(math.prod(X.shape[1:]), MAX_FEATURES, "features", "select some, or shrink the images")
        y, weights = _checked_labels(y, len(X)), _checked_weights(sample_weight, len(X))
        if groups is not None:
            groups = pd.factorize(_one_per_row(groups, len(X), "groups"), use_na_sentinel=False)[0]
        targets, self.classes_ = _class_indices(y) if classes is None else _indices_among(y, classes)
        self._class_counts = np.bincount(targets[weights > 0], minlength=len(self.classes_))
        weights = (
            weights * _class_weights(getattr(self, "class_weight", None), self.classes_, targets, weights)[targets]
        )
        if not weights.all():
            if len(np.unique(targets[kept := weights > 0])) < 2:
                raise LutsmithError("the weights leave fewer than two classes with any weight; one class is too few")
            X, targets, weights = X.iloc[kept] if is_frame(X) else X[kept], targets[kept], weights[kept]
            groups = None if groups is None else groups[kept]
        inputs = inputs or self._inputs(X)
        names = column_names(X) if is_frame(X) else inputs.names
        self.n_features_in_ = len(names or inputs)
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, object)
        used = weights if has_fit_parameter(self, "sample_weight") else None
        return Examples.of(inputs, _plain_labels(self.classes_), to_codes(inputs, X), targets, used, groups)

    def _inputs(self, X: Any) -> Inputs:
        return fit_inputs(X)

    def _checked_rows(self, X: Any, least: int = 1) -> Any:
        if is_frame(X := as_rows(X)):
            if min(X.shape) < least:
                raise LutsmithError(f"the data has {len(X)} rows and {X.shape[1]} feature columns; training needs both")
            return X
        return check_array(
            X, dtype=None, ensure_all_finite=False, allow_nd=True, ensure_min_samples=least, estimator=self
        )

    def _rows_to_predict(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        X = self._checked_rows(X, least=0)
        if not is_frame(X) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise LutsmithError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return X

    def predict(self, X: Any) -> Array:
        X = self._rows_to_predict(X)
        return self.classes_[self.model_.winners(X, self.n_jobs)]

    def predict_proba(self, X: Any) -> Array:
        X = self._rows_to_predict(X)
        return self.model_.predict_proba(X, self.n_jobs)

    def decision_function(self, X: Any) -> Array:
        """Class scores. For two classes, the second one's lead."""
        X = self._rows_to_predict(X)
        scores = self.model_.scores(X, self.n_jobs).astype(np.float64)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags


def check_annotations(estimator: BaseEstimator) -> None:
    """Refuse parameters that are not what the annotations of `__init__` allow."""
    annotations = get_annotations(type(estimator).__init__)
    for name, value in estimator.get_params().items():
        try:
            msgspec.convert(_plain(value), annotations.get(name, Any))
        except msgspec.ValidationError as error:
            raise LutsmithError(f"{name}={value!r} is not allowed: {error}") from None


def _plain(value: Any) -> Any:
    """With Python's own numbers and lists in place of NumPy's."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _one_per_row(values: Any, rows: int, name: str) -> Array:
    array = np.asarray(values)
    if array.shape != (rows,):
        raise LutsmithError(f"{name} has shape {array.shape}, but there are {rows} rows; give one value for each")
    return array


def _checked_labels(y: Any, rows: int) -> Array:
    if y is None:
        raise LutsmithError("fit requires y to be passed, but the target y is None")
    y = _one_per_row(column_or_1d(y if isinstance(y, np.ndarray) else np.asarray(y), warn=True), rows, "y")
    if (blank := pd.isna(y)).any():
        raise LutsmithError(
            f"{blank.sum()} rows have no label (the first is row {blank.argmax()}); label or remove them"
        )
    return y


def _checked_weights(sample_weight: Any, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    weights = _one_per_row(sample_weight, rows, "sample_weight").astype(np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise LutsmithError("sample weights must be finite and not negative, and cannot all be zero")
    return weights


def _class_indices(y: Array) -> tuple[Array, Array]:
    targets, classes = pd.factorize(y, sort=True)
    classes = np.asarray(classes, y.dtype)
    if any(isinstance(label, float | np.floating) and not float(label).is_integer() for label in classes[:1000]):
        raise LutsmithError(
            "Unknown label type: the target is continuous, and lutsmith classifies; cut it into classes"
        )
    if len(classes) < 2:
        raise LutsmithError(f"every row has the label {classes.tolist()[0]!r}; one class is too few to learn from")
    check_limit(len(classes), MAX_CLASSES, "classes", "check that the target is not an identifier or a measurement")
    return targets, classes


def _indices_among(y: Array, classes: Any) -> tuple[Array, Array]:
    _, classes = _class_indices(np.asarray(classes))
    targets = pd.Index(classes).get_indexer(y)
    if targets.min() < 0:
        raise LutsmithError(
            f"the label {y.tolist()[targets.argmin()]!r} is new; list every label in the first call's `classes`"
        )
    return targets, classes


def _plain_labels(classes: Array) -> tuple[Label, ...]:
    labels = [label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label for label in classes]
    kinds = set(map(type, labels))
    return tuple(labels if len(kinds) == 1 and kinds <= {str, int, float, bool} else map(str, labels))


def _class_weights(class_weight: Any, classes: Array, targets: Array, weights: Array) -> Array:
    """One for each class. A label may be given as its text, which is how a model's file keeps it."""
    if class_weight == "balanced":
        totals = np.bincount(targets, weights, len(classes))
        return 1 / np.where(totals, totals, 1)
    places = {key: at for at, label in enumerate(classes.tolist()) for key in (str(label), label)}
    chosen, unknown = np.ones(len(classes)), []
    for label, weight in (class_weight or {}).items():
        if label in places:
            chosen[places[label]] = weight
        else:
            unknown.append(label)
    # A fold of cross-validation may lack a class, which is no mistake if all the others are named.
    if unknown and len(class_weight) - len(unknown) < len(classes):
        raise LutsmithError(f"class_weight names {listed(unknown)}, but the classes are {listed(classes.tolist())}")
    if not (np.isfinite(chosen).all() and chosen.min() >= 0 and chosen.any()):
        raise LutsmithError("class weights must be finite and not negative, and cannot all be zero")
    return chosen
