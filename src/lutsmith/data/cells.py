"""What the text of one cell means: a number, a missing value, or one spelling of a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from lutsmith.errors import LutsmithError

BLANKS = frozenset(
    {"", "?", "na", "n/a", "nan", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
)
# These can name a class or a category, so they are missing values only among numbers.
NO_NUMBER = BLANKS | {"null", "none", "nil", "missing", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "-nan"}
BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}

_NUMBER = re.compile(r"([-+]?)[$€£¥]? ?([.,]?[0-9][0-9.,' ]*?)(e[-+]?[0-9]+)? ?([%$€£¥]?)")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.*[0-9].*)\)$|^(.*[0-9])-$")
_UNIT = re.compile(r"[-+\N{MINUS SIGN}]?[0-9][0-9.,]*\s*([^0-9\s.,%][^\s,]{0,9})")
_STYLES = {
    ".": re.compile(r"([1-9][0-9]{0,2}([,' ][0-9]{3})+|[0-9]*)(\.[0-9]*)?"),
    ",": re.compile(r"([1-9][0-9]{0,2}([.' ][0-9]{3})+|[0-9]*)(,[0-9]*)?"),
}
_LONGEST_NUMBER = 400
_PLAIN_NUMBER = re.compile(r" ?-?[0-9]{1,30}(\.[0-9]{1,30})?")
_DIGITS_ALIKE = str.maketrans("23456789", "1" * 8)
_WHOLE = re.compile(r"[-+]?[0-9]{1,15}(\.[0-9]*)?(e\+?[0-9]{1,2})?")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[ -][^\W\d]{3,9}\.?[ -]\d{2,4}"
    r"|[^\W\d]{3,9}\.? \d\d?,? \d{4})([ t_,].*)?|\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?"
)


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def plain(text: str) -> str:
    """The text without the differences that typing makes: letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def word_key(text: str) -> str:
    """Equal for spellings of one label or category, such as `Dry`, `dry` and `dry.`, or `3` and `3.0`."""
    key = plain(text)
    if _WHOLE.fullmatch(key) and float(key).is_integer():
        return str(int(float(key)))
    return key.removesuffix(".") or key


def name_key(text: str) -> str:
    """Equal for spellings of one column name, such as `Body mass (g)` and `body_mass_g`."""
    return re.sub(r"^#|[\s_.()\[\]]|(?<=\w)-(?=\w)", "", plain(text)) or text


def match(wanted: Iterable[str], among: Sequence[str], key: Callable[[str], str]) -> list[int | None]:
    """Where each wanted text is: spelt exactly, or failing that, as the only one with its key."""
    exact = {text: index for index, text in enumerate(among)}
    wanted = list(wanted)
    loose: dict[str, int | None] = {}
    if not all(text in exact for text in wanted):
        for index, folded in enumerate(map(key, among)):
            loose[folded] = None if folded in loose else index
    return [exact[text] if text in exact else loose.get(key(text)) for text in wanted]


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(plain(text)))


def parse_number(text: str, decimal: str | None = ".") -> float | None:
    """The number in a cell: NaN if it is missing, and `None` if the cell holds something else.

    `decimal` matters only for the likes of `1,234`, which both conventions could have written.
    """
    if decimal == "." and _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    word = plain(text).replace("\N{MINUS SIGN}", "-")
    if word in NO_NUMBER:
        return math.nan
    if len(word) > _LONGEST_NUMBER:
        return None
    if re.fullmatch(r"[-+]?inf(inity)?", word):
        return float(word)
    if re.fullmatch(r"0x[0-9a-f]{1,16}", word):
        return float.fromhex(word)
    found = _NUMBER.fullmatch(_ACCOUNTANTS_MINUS.sub(r"-\1\2", word))
    if not found or not (marks := _possible_marks(found[2])):
        return None
    sign, digits, exponent, unit = found.groups("")
    mark = marks[0] if len(marks) == 1 else decimal
    if mark is None and "," in digits:
        raise LutsmithError(f"{text.strip()!r} can be read two ways; give --decimal point or --decimal comma")
    whole, _, fraction = digits.partition(mark or ".")
    value = float(f"{sign}{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
    return value / 100 if unit == "%" else value


def shared_unit(cells: Sequence[str]) -> str:
    """The unit that follows the number in nearly every cell, as in `12 mm`, or nothing."""
    units = Counter(found[1] for cell in cells if (found := _UNIT.fullmatch(cell)) and parse_number(cell) is None)
    return next((unit for unit, count in units.most_common(1) if count >= 0.9 * len(cells)), "")


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that a sample of a file shows, or else the one that goes with its separator."""
    # Only the shape of a number matters, and there are few shapes.
    shapes = Counter(cell.translate(_DIGITS_ALIKE) for cell in cells)
    numbers = [
        (found[2], n) for cell, n in shapes.items() if (found := _NUMBER.fullmatch(plain(cell)[:_LONGEST_NUMBER]))
    ]
    votes: Counter[str] = Counter()
    for digits, count in numbers:
        if len(marks := _possible_marks(digits)) == 1:
            votes[marks[0]] += count
    if votes:
        return votes.most_common(1)[0][0]
    undecided = "".join(digits for digits, _ in numbers if _possible_marks(digits))
    if separator == "," or ("." in undecided and "," not in undecided):
        return "."
    return "," if separator == ";" and "," in undecided else None


def listed(values: Sequence[object], most: int = 5) -> str:
    shown = ", ".join(repr(value if not isinstance(value, str) else value[:60]) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def _possible_marks(digits: str) -> list[str]:
    return [mark for mark, style in _STYLES.items() if style.fullmatch(digits)]
