"""Labels: their type, whether they are classes at all, and matching them to a model's."""

import re
from collections.abc import Sequence

import numpy as np

from lutsmith.columns.arrow import Words
from lutsmith.columns.cells import match, parse_number, word_key
from lutsmith.errors import LutsmithError
from lutsmith.limits import MAX_CLASSES, check_limit
from lutsmith.model import Array, Label
from lutsmith.model.training import UNKNOWN
from lutsmith.notes import listed, note

_FEW = 20


def training_labels(words: Words, source: str, decimal: str | None = ".", as_written: bool = False) -> Array:
    """Labels for rows that all have one: numbers if every label is written as one, and otherwise text."""
    if len(words.texts) <= 10 * MAX_CLASSES and not as_written:
        words = words.unified(source)
    return _typed(words.texts, len(words.codes), decimal)[words.codes]


def classes_of(labels: Array, source: str, remedy: str) -> tuple[Label, ...]:
    """The distinct labels, if they can be the classes of a classifier."""
    classes = np.unique(labels)
    count, rows = len(classes), len(labels)
    if count == 1:
        raise LutsmithError(f"{source} has one class only, {classes[0].item()!r}; a classifier needs two or more")
    fractional = classes.dtype.kind == "f" and bool((classes != np.rint(classes)).any())
    if fractional or (count > _FEW and 2 * count > rows):
        if classes.dtype.kind in "fiu":
            raise _continuous(source, count, rows, remedy)
        raise LutsmithError(
            f"{source} has {count:,} different values in {rows:,} rows, so it is an identifier or free text, "
            f"not a class; {remedy}"
        )
    check_limit(count, MAX_CLASSES, f"classes in {source}", f"merge some, or {remedy}")
    return tuple(classes.tolist())


def check_not_measured(labels: Array, source: str) -> None:
    """Whole numbers may be classes, but grams or years take many values, and some of them only once."""
    if labels.dtype.kind != "i":
        return
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) <= _FEW or (classes[0] in (0, 1) and classes[-1] - classes[0] == len(classes) - 1):
        return
    if np.mean(counts == 1) >= 0.1:
        raise _continuous(source, len(classes), len(labels), "name it in --category if they are classes")
    note(f"took the {len(classes):,} numbers in {source} as classes; if they are measurements, bin them first")


def as_known(labels: Array, known: Sequence[Label], decimal: str | None = ".") -> Array:
    """The labels as a model spells them. If some are not the model's, the result is an array of objects."""
    distinct, codes = np.unique(labels, return_inverse=True)
    given = distinct.tolist()
    places = match(map(str, given), list(map(str, known)), word_key)
    if not isinstance(known[0], str):
        numbers: dict[object, int] = {label: at for at, label in enumerate(known)}
        for index, label in enumerate(given):
            if places[index] is None:
                places[index] = numbers.get(parse_number(label, decimal) if isinstance(label, str) else label)
    spelt = [label if at is None else known[at] for label, at in zip(given, places, strict=True)]
    return np.array(spelt, object if None in places else np.asarray(known).dtype)[codes]


def class_indices(labels: Array, known: Sequence[Label]) -> Array:
    """Each label's position among a model's, or `UNKNOWN`."""
    places = {label: at for at, label in enumerate(known)}
    if labels.dtype == object:
        return np.array([places.get(label, UNKNOWN) for label in labels.tolist()], np.int64)
    distinct, codes = np.unique(labels, return_inverse=True)
    return np.array([places.get(label, UNKNOWN) for label in distinct.tolist()], np.int64)[codes]


class UnknownLabels:
    """Watches test labels go by, and speaks up about those that training never saw."""

    def __init__(self, known: Sequence[Label]) -> None:
        self.known, self.rows, self.unknown_rows = known, 0, 0
        self.examples: dict[object, None] = {}

    def indices(self, labels: Array | None) -> Array:
        assert labels is not None
        indices = class_indices(labels, self.known)
        unknown = labels[indices == UNKNOWN]
        self.rows += len(labels)
        self.unknown_rows += len(unknown)
        self.examples.update(dict.fromkeys(unknown[:1000].tolist()))
        return indices

    def check(self, source: str) -> None:
        examples = listed(list(self.examples))
        if 2 * self.unknown_rows > self.rows:
            raise LutsmithError(
                f"{self.unknown_rows:,} of the {self.rows:,} rows of {source} have labels never seen in training "
                f"({examples}); the classes are {listed(self.known)}. Rename the labels, or check --target"
            )
        if self.unknown_rows:
            note(f"{self.unknown_rows:,} rows of {source} count as wrong: training never saw {examples}")


def _continuous(source: str, count: int, rows: int, remedy: str) -> LutsmithError:
    return LutsmithError(
        f"{source} has {count:,} different values in {rows:,} rows, so it is a continuous measurement, and "
        f"lutsmith predicts classes; bin the values, or {remedy}"
    )


def _typed(texts: list[str], rows: int, decimal: str | None) -> Array:
    # The likes of 007, +1 and 5% would not come back as they were given.
    if all(re.fullmatch(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]+)?([eE][-+]?[0-9]+)?", text) for text in texts):
        numbers = np.array([parse_number(text, decimal or ",") for text in texts], np.float64)
        are_distinct = len(np.unique(numbers)) == len(texts)
        if (numbers == np.rint(numbers)).all() and np.abs(numbers).max() < 2**53 and are_distinct:
            return numbers.astype(np.int64)
        if len(texts) > min(_FEW, rows // 2):
            return numbers  # to be refused as continuous; a few sizes such as 0.5 and 1.5 are classes
    return np.array(texts)
