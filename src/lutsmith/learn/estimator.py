"""What every classifier shares: scikit-learn's conventions, and the way from users' data to `Examples`."""

import math
from annotationlib import get_annotations
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from lutsmith.errors import LutsmithError
from lutsmith.learn.columns import fit_inputs
from lutsmith.learn.examples import Examples
from lutsmith.learn.progress import Progress
from lutsmith.limits import MAX_CLASSES, MAX_FEATURES, MAX_ROWS, check_limit
from lutsmith.model.arrays import Array
from lutsmith.model.convert import is_frame, to_codes
from lutsmith.model.core import Label, Model
from lutsmith.model.inputs import Inputs
from lutsmith.model.passes import tidy

Count = Annotated[int, msgspec.Meta(ge=1, le=2**31)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]

_MOST_REPEATED_CELLS = 1 << 24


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

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Model:
        raise NotImplementedError

    def check_parameters(self) -> None:
        """Refuse settings that cannot work on any data."""
        check_annotations(self)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from rows `X` (an array, images or a data frame) and labels `y`.

        Rows that share a value of `groups` stay together whenever rows are held back for validation.
        """
        return self._fit(X, y, None, groups)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        self.check_parameters()
        examples = self._examples(X, y, sample_weight, groups)
        with Progress(self.verbose) as progress:
            self._adopt(self._learn(examples, self._rng(), progress), np.bincount(examples.targets))
        return self

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))

    def _adopt(self, model: Model, class_counts: Array) -> None:
        training = msgspec.structs.replace(
            model.training, method=self.method, class_counts=tuple(class_counts.tolist())
        )
        self.model_ = replace(tidy(model), training=training)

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
        if (
            (weights != 1).any()
            and (weights % 1 == 0).all()
            and weights.sum() * X.size / len(X) <= _MOST_REPEATED_CELLS
        ):
            # A whole-number weight means that many copies, as it does throughout scikit-learn.
            copies = np.repeat(np.arange(len(X)), weights.astype(np.intp))
            X, y, weights = X.iloc[copies] if is_frame(X) else X[copies], y[copies], np.ones(len(copies))
            groups = None if groups is None else groups[copies]
        targets, self.classes_ = _class_indices(y) if classes is None else _indices_among(y, classes)
        weights = weights * _class_weights(getattr(self, "class_weight", None), y)
        inputs = inputs or fit_inputs(X)
        self.n_features_in_ = len(inputs)
        self.__dict__.pop("feature_names_in_", None)
        if inputs.names is not None:
            self.feature_names_in_ = np.array(inputs.names, object)
        return Examples.of(inputs, _plain_labels(self.classes_), to_codes(inputs, X), targets, weights, groups)

    def _checked_rows(self, X: Any, least: int = 1) -> Any:
        if is_frame(X):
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
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


def check_annotations(estimator: BaseEstimator) -> None:
    """Refuse parameters that are not what the annotations of `__init__` allow."""
    annotations = get_annotations(type(estimator).__init__)
    for name, value in estimator.get_params().items():
        plain = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        try:
            msgspec.convert(plain, annotations.get(name, Any))
        except msgspec.ValidationError as error:
            raise LutsmithError(f"{name}={value!r} is not allowed: {error}") from None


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


def _class_weights(class_weight: Any, y: Array) -> Array | float:
    if class_weight is None:
        return 1.0
    weights = compute_sample_weight(class_weight, y)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise LutsmithError("class weights must be finite and not negative, and cannot all be zero")
    return weights
