"""Arrow columns as numbers or as words. Text is interpreted once for each distinct value."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lutsmith.columns.cells import cell_number, is_blank, match, spelling_key, tidy, word_key
from lutsmith.errors import LutsmithError
from lutsmith.model import Array
from lutsmith.notes import listed, note

MISSING = -1

_FLOAT = pa.float64()

Column = Sequence[pa.ChunkedArray]  # one piece for each batch, and not always of one type


@dataclass(frozen=True, eq=False)
class Words:
    """Row `i` holds `texts[codes[i]]`, or nothing if its code is `MISSING`."""

    codes: Array
    texts: list[str]

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes[self.codes != MISSING], minlength=len(self.texts))

    def respelt(self, texts: Sequence[str | None]) -> Words:
        """With each text replaced, `None` meaning missing. The result's texts are distinct and sorted."""
        distinct = sorted({text for text in texts if text is not None})
        places = {text: at for at, text in enumerate(distinct)}
        codes = np.array([*(MISSING if text is None else places[text] for text in texts), MISSING], np.int32)
        return Words(codes[self.codes], distinct)

    def positions(self, known: Sequence[str]) -> Array:
        """Each row's place in `known`: its length for any other word, and NaN for none."""
        places = {text: at for at, text in enumerate(known)}
        return np.array([*(places.get(text, len(known)) for text in self.texts), np.nan])[self.codes]

    def unified(self, source: str) -> Words:
        """With each word in its commonest spelling. One that may differ on purpose goes only if it is rare."""
        counts = Counter(dict(zip(self.texts, self.counts.tolist(), strict=True)))
        commonest: dict[str, str] = {}
        usual: dict[str, str] = {}
        for text, count in counts.most_common():
            leader = commonest.setdefault("word " + word_key(text), text)
            is_slip = 10 * count <= counts[leader] and (count <= 2 or 50 * count <= counts[leader])
            usual[text] = commonest.setdefault("spelling " + spelling_key(text), leader if is_slip else text)
        if merged := sorted(text for text in self.texts if usual[text] != text):
            note(f"{source}: took {listed(merged)} as other spellings of {listed([usual[text] for text in merged])}")
        return self.respelt([usual[text] for text in self.texts])


def holds_numbers(piece: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    return piece.type == _FLOAT or any(is_kind(piece.type) for is_kind in kinds)


def as_strings(column: Column) -> pa.ChunkedArray:
    if pa.types.is_nested(column[0].type):
        raise LutsmithError("it holds lists or records; give each of their values a column, or --drop it")
    try:
        chunks = [chunk for piece in column for chunk in piece.cast(pa.large_string()).chunks]
    except pa.ArrowException:
        raise LutsmithError(f"it holds {column[0].type} values; convert it, or --drop it") from None
    return pa.chunked_array(chunks, pa.large_string())


def as_words(column: Column) -> Words:
    """For training. `NA` is a missing value, unless it stands among codes such as `EU` and `AS`."""
    words = _raw_words(column)
    texts = list(map(tidy, words.texts))
    others = [text for text in texts if not is_blank(text)]
    among_codes = bool(others) and all(re.fullmatch("[A-Z]{2}", text) for text in others) and "OK" not in others
    return words.respelt([None if is_blank(text) and not (among_codes and text == "NA") else text for text in texts])


def known_words(column: Column, known: Sequence[str]) -> Words:
    """For new data: each word as training spelt it, if training saw it."""
    words = _raw_words(column)
    texts = list(map(tidy, words.texts))
    places = zip(texts, match(texts, known, word_key), strict=True)
    return words.respelt(
        [None if is_blank(text) and text not in known else text if at is None else known[at] for text, at in places]
    )


def known_numbers(
    column: Column, decimal: str | None, unit: str, missing_words: Collection[str], rows_before: int = 0
) -> Array:
    """For new data: a word is a missing value if it was one in training, and otherwise an error."""
    values, strays = as_numbers(column, decimal, unit)
    for word, row in strays.items():
        if word not in missing_words:
            raise LutsmithError(
                f"data row {rows_before + row + 1:,} has {listed([word])} where the model reads a number; "
                "correct that cell or empty it"
            )
    return values


def as_numbers(column: Column, decimal: str | None, unit: str = "") -> tuple[Array, dict[str, int]]:
    """Float64 values, with NaN for words, and the first row that each of those words is on."""
    pieces: list[Array] = []
    strays: dict[str, int] = {}
    for piece in column:
        if holds_numbers(piece):
            exact = piece if piece.type == _FLOAT else piece.cast(_FLOAT, safe=False)
            pieces.append(exact.to_numpy())
            continue
        words = _raw_words([piece])
        values = [cell_number(tidy(text), decimal, unit) for text in words.texts]
        if None in values:
            codes, firsts = np.unique(words.codes, return_index=True)
            before = sum(map(len, pieces))
            for code, first in zip(codes.tolist(), firsts.tolist(), strict=True):
                if code != MISSING and values[code] is None:
                    strays.setdefault(tidy(words.texts[code]), before + first)
        pieces.append(np.array([*values, None], np.float64)[words.codes])
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces), strays


@contextmanager
def naming_column(name: str, source: str) -> Iterator[None]:
    try:
        yield
    except LutsmithError as error:
        raise LutsmithError(f"column {name!r} of {source}: {error}") from None


def _raw_words(column: Column) -> Words:
    encoded = as_strings(column).combine_chunks().dictionary_encode()
    return Words(encoded.indices.fill_null(MISSING).to_numpy(), encoded.dictionary.to_pylist())
