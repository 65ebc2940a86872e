"""Arrow columns as numbers or as words. Text is interpreted once for each distinct value."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lutsmith.data.cells import BLANKS, BOOLEANS, parse_number, plain, tidy, word_key
from lutsmith.errors import LutsmithError
from lutsmith.model.arrays import Array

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

    def unified(self) -> Words:
        """With each word in its commonest spelling. Short ones, such as `a` and `A`, may differ on purpose."""
        spellings = defaultdict(list)
        for text, count in zip(self.texts, self.counts.tolist(), strict=True):
            spellings[word_key(text)].append((count, text))
        usual = {}
        for key, found in spellings.items():
            most, commonest = max(found)
            case_may_matter = len(key) <= 2 and key.isalpha() and key not in ("no", "ok", "on")
            for count, text in found:
                usual[text] = text if case_may_matter and 10 * count > most else commonest
        return self.respelt([usual[text] for text in self.texts])


def holds_numbers(piece: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
    return piece.type == _FLOAT or any(is_kind(piece.type) for is_kind in kinds)


def as_strings(column: Column) -> pa.ChunkedArray:
    if pa.types.is_nested(column[0].type):
        raise LutsmithError("it holds lists or records; give each of their values a column, or --drop it")
    try:
        chunks = [chunk for piece in column for chunk in piece.cast(pa.large_string()).chunks]
    except pa.ArrowException:
        raise LutsmithError(f"it holds {column[0].type} values; convert it, or --drop it") from None
    return pa.chunked_array(chunks, pa.large_string())


def as_words(column: Column, blanks: Collection[str] = BLANKS) -> Words:
    words = _raw_words(column)
    return words.respelt([None if plain(text) in blanks else tidy(text) for text in words.texts])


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
        values = [cell_number(tidy(text).removesuffix(unit), decimal) for text in words.texts]
        if None in values:
            codes, firsts = np.unique(words.codes, return_index=True)
            before = sum(map(len, pieces))
            for code, first in zip(codes.tolist(), firsts.tolist(), strict=True):
                if code != MISSING and values[code] is None:
                    strays.setdefault(tidy(words.texts[code]), before + first)
        pieces.append(np.array([*values, None], np.float64)[words.codes])
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces), strays


def cell_number(text: str, decimal: str | None) -> float | None:
    number = parse_number(text, decimal)
    return BOOLEANS.get(plain(text)) if number is None else number


def _raw_words(column: Column) -> Words:
    encoded = as_strings(column).combine_chunks().dictionary_encode()
    return Words(encoded.indices.fill_null(MISSING).to_numpy(), encoded.dictionary.to_pylist())
