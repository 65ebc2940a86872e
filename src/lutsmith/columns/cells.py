"""What the text of one cell means: a number, a missing value, or one spelling of a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

from lutsmith.errors import LutsmithError
from lutsmith.notes import listed

_BLANKS = frozenset(
    {"", "?", "na", "n/a", "nan", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
)
# These can name a class or a category, so they are missing values only among numbers.
_NO_NUMBER = _BLANKS | {"null", "none", "nil", "missing", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "-nan"}
BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}

_NUMBER = re.compile(r"([-+]?)[$€£¥]? ?([.,]?[0-9][0-9.,' ]*?)(e[-+]?[0-9]+)? ?([%$€£¥]?)")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.*[0-9].*)\)$|^(.*[0-9])-$")
_WITH_UNIT = re.compile(r"([-+\N{MINUS SIGN}]?[0-9][0-9.,]*(?:[eE][-+][0-9]+)?)\s*([^0-9\s.,][^\s,]{0,9})")
_PREFIXES = {"p": -12, "n": -9, "u": -6, "\N{MICRO SIGN}": -6, "\N{GREEK SMALL LETTER MU}": -6, "m": -3, "c": -2}
_PREFIXES |= {"h": 2, "k": 3, "K": 3, "M": 6, "G": 9}
_BASE_UNITS = {
    "V",
    "A",
    "W",
    "VA",
    "Wh",
    "Ah",
    "Hz",
    "\N{GREEK CAPITAL LETTER OMEGA}",
    "ohm",
    "Ohm",
    "F",
    "H",
    "S",
    "T",
}
_BASE_UNITS |= {"N", "J", "Pa", "bar", "m", "g", "s", "l", "L"}
_STYLES = {
    ".": re.compile(r"([1-9][0-9]{0,2}([,' ][0-9]{3})+|[0-9]*)(\.[0-9]*)?"),
    ",": re.compile(r"([1-9][0-9]{0,2}([.' ][0-9]{3})+|[0-9]*)(,[0-9]*)?"),
}
_LONGEST_NUMBER = 400
_PLAIN_NUMBER = re.compile(r" ?-?[0-9]{1,30}(\.[0-9]{1,30})?")
_DIGITS_ALIKE = str.maketrans("23456789", "1" * 8)
_DECIMAL = re.compile(r"[-+]?[0-9]{1,15}(\.[0-9]*)?(e[-+][0-9]{1,2})?")
_CODE = re.compile(r"0[0-9]+e[0-9]+")  # such as 00E1, which no program writes for a number
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[ -][^\W\d]{3,9}\.?[ -]\d{2,4}"
    r"|[^\W\d]{3,9}\.? \d\d?,? \d{4})([ t_,].*)?|\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?"
)


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def plain(text: str) -> str:
    """The text without the differences that typing makes: letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_blank(text: str) -> bool:
    """Whether a cell says that its value is missing. `Na` is sodium, and `Nan` is a name."""
    return plain(text) in _BLANKS and text.strip() not in ("Na", "Nan")


def word_key(text: str) -> str:
    """Equal for texts that may be one label or category, such as `Dry`, `dry` and `dry.`, or `03` and `3.0`."""
    key = plain(text)
    return repr(float(key) + 0.0) if _DECIMAL.fullmatch(key) else key.removesuffix(".") or key


def spelling_key(text: str) -> str:
    """Equal for texts that surely are. Letter case tells `Co` from `CO`, and `Cm7` from `CM7`."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    spaced = re.sub(r"\.0*$" if _DECIMAL.fullmatch(spaced) else r"(?<=.)\.$", "", spaced)
    words = re.findall(r"[^\W\d_]+", spaced)
    is_prose = any(len(word) > 2 or word.lower() in ("no", "ok", "on") for word in words)
    return spaced.casefold() if is_prose and all(w.isupper() or w[1:] == w[1:].lower() for w in words) else spaced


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


def find_columns(wanted: Sequence[str], among: Sequence[str], source: str) -> list[int]:
    """Where each of the columns that a model reads is, among those of new data."""
    places = match(wanted, among, name_key)
    if len(set(places)) < len(places):  # a column serves only the name that it spells exactly
        places = [at if at is not None and among[at] == name else None for name, at in zip(wanted, places, strict=True)]
    if missing := [name for name, at in zip(wanted, places, strict=True) if at is None]:
        raise LutsmithError(f"{source} lacks {listed(missing)}, which the model reads; it has {listed(among, 12)}")
    return [at for at in places if at is not None]


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(plain(text)))


def parse_number(text: str, decimal: str | None = ".") -> float | None:
    """The number in a cell: NaN if it is missing, and `None` if the cell holds something else.

    `decimal` matters only for the likes of `1,234`, which both conventions could have written.
    """
    if decimal == "." and _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    word = plain(text).replace("\N{MINUS SIGN}", "-")
    if word in _NO_NUMBER:
        return math.nan
    if len(word) > _LONGEST_NUMBER or _CODE.fullmatch(word):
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


def cell_number(text: str, decimal: str | None, unit: str = "") -> float | None:
    """`parse_number`, for a column whose numbers are in `unit`. `5 mV` is 0.005 among volts, and `yes` is 1."""
    if unit not in ("", "%"):
        found = _WITH_UNIT.fullmatch(text)
        (power, base), (wanted_power, wanted) = _split_unit(found[2] if found else unit), _split_unit(unit)
        if found and base == wanted and (number := parse_number(found[1], decimal)) is not None:
            return float(Decimal(repr(number)).scaleb(power - wanted_power))
        text = text.removesuffix(unit)
    number = parse_number(text, decimal)
    return BOOLEANS.get(plain(text)) if number is None else number


def shared_unit(cells: Sequence[str]) -> str:
    """The unit that follows nearly every number, as in `12 mm`, or nothing. Its prefix may vary."""
    units = Counter(
        found[2]
        for cell in cells
        if (found := _WITH_UNIT.fullmatch(cell)) and (cell[-1] == "%" or not _is_number(cell))
    )
    for unit, _ in units.most_common(1):
        alike = sum(count for other, count in units.items() if _split_unit(other)[1] == _split_unit(unit)[1])
        if alike >= 0.9 * sum(any(map(str.isdigit, cell)) for cell in cells):
            return unit
    return ""


def decimal_mark(columns: Iterable[Iterable[str]], separator: str, usual: str | None = None) -> str | None:
    """The decimal mark that a sample of cells shows, or else the `usual` one, or else the separator's."""
    votes: Counter[str] = Counter()
    undecided, groups_thousands = "", False
    for cells in columns:
        # Only the shape of a number matters, and there are few shapes.
        shapes = Counter(cell.translate(_DIGITS_ALIKE) for cell in cells)
        whole = pointed = 0
        for cell, count in shapes.items():
            with_unit = _WITH_UNIT.fullmatch(cell.strip())
            found = _NUMBER.fullmatch(plain(with_unit[1] if with_unit else cell)[:_LONGEST_NUMBER])
            if found and len(marks := _possible_marks(found[2])) == 1:
                votes[marks[0]] += count
            elif found and marks:
                undecided += found[2]
                whole, pointed = whole + count * bool(re.fullmatch("1[01]{1,2}", cell)), pointed + count * ("." in cell)
        # No program writes 1.850 with three decimals beside 850 with none.
        groups_thousands |= min(whole, pointed) >= 3
    if votes:
        return votes.most_common(1)[0][0]
    if usual or separator == ",":
        return usual or "."
    if "." in undecided and "," not in undecided:
        return "," if groups_thousands else "."
    return "," if separator == ";" and "," in undecided else None


def _is_number(text: str) -> bool:
    return parse_number(text) is not None


def _split_unit(unit: str) -> tuple[int, str]:
    """The power of ten that a unit's prefix stands for, and the rest of it."""
    return (_PREFIXES[unit[0]], unit[1:]) if unit[0] in _PREFIXES and unit[1:] in _BASE_UNITS else (0, unit)


def _possible_marks(digits: str) -> list[str]:
    return [mark for mark, style in _STYLES.items() if style.fullmatch(digits)]
