"""How a logger writes its lines, judged from the start of one file."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from lutsmith.columns.cells import is_date, tidy
from lutsmith.data.parts import Options
from lutsmith.data.recordings.logs import Columns
from lutsmith.data.tabular.formats import distinct_names
from lutsmith.data.tabular.records import split_records

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
GAP = r"(?i:[-+]?(?:nan|inf|infinity)|ovf|n/?a|null|none|err|error|\?|#[a-z/0]+[!?]?|-+)"
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?[ T_]|\d\d?[-/.]\d\d?[-/.]\d{2,4} "
_TIME = r"\d+:\d\d?:\d\d?(?:[.:]\d+)?|\d+:\d\d\.\d+"
_STAMP = rf"(?:{_DATE})?(?:{_TIME})(?:Z|[-+]\d\d:?\d\d| ?[AP]M)?|\d{{4}}-\d\d-\d\d[ T]\d\d:\d\d"
_WORD = r"[^\W\d]+(?:\d+(?![.\d])\w*|\^-?\d)?"
_TOKEN = re.compile(rf"(?P<stamp>{_STAMP})|(?P<number>{NUMBER})|(?P<word>{_WORD})|(?P<mark>\S)")
# A cell that holds a number and something else, such as `x:1`, `(1`, `0.5g` or `ax 0.5`.
_DRESSED = re.compile(
    r".*[:=]\s*(?:$|[-+.\d]).*|[-+.\d]+\s*[^\W\d_]{1,4}|.*(?<![\w.])-?\d+[.,]\d.*|[^A-Za-z]*\d[^A-Za-z]*"
)
_BRACKETS = "()[]{};"
_JUDGED_LINES, _JUDGED_CELLS = 60, 4000
_REGULAR = 0.9
_LINES_ABOVE = 5  # among which the header is looked for


@dataclass(frozen=True, eq=False)
class Dialect:
    kinds: tuple[str, ...]  # of each column: number, word or stamp
    separator: str = ""
    decimal: str = "."
    brackets: str = ""  # characters that are dropped wherever they stand
    trailing: int = 0  # empty cells at the end of each line
    is_quoted: bool = False
    is_padded: bool = False  # with runs of spaces
    pattern: str = ""  # in place of all those: a regular expression for a line, with a group for each column
    keys: tuple[str, ...] = ()  # that such a line gives its columns
    encoding: str = "utf-8"
    header: tuple[str, ...] | None = None
    units: tuple[str, ...] = ()
    heading: tuple[bytes, ...] = ()  # the header's line, and any between it and the data

    @cached_property
    def columns(self) -> Columns:
        names = self.header or (self.keys if any(self.keys) else None)
        words, stamps = ([at for at, kind in enumerate(self.kinds) if kind == wanted] for wanted in ("word", "stamp"))
        named = distinct_names(names, len(self.kinds))
        return Columns(named, names is not None, self.units, {at: {} for at in words}, frozenset(stamps))

    def is_data(self, line: str) -> bool:
        if self.pattern:
            return bool(re.fullmatch(self.pattern, line))
        cells = _cells(line, self.separator, self.brackets)
        if len(cells) < len(self.kinds) or any(cells[len(self.kinds) :]):
            return False
        found = [_kind(cell, self.decimal) for cell, kind in zip(cells[:8], self.kinds, strict=False) if kind != "word"]
        return 2 * sum(kind in ("number", "stamp") for kind in found) > len(found) - found.count("gap") > 0


def find_dialect(head: list[bytes], encoding: str, options: Options) -> tuple[Dialect, int] | None:
    """A file's dialect and the line at which its data starts, or `None` if its first lines are not readings."""
    lines = [line.decode(encoding, "replace").lstrip("\N{BYTE ORDER MARK}") for line in head]
    numbered = [line for line in lines if re.search(r"\d", line) and not line.startswith("#")]
    lower = numbered[len(numbered) // 2 :]  # below any preamble
    lower = lower[-max(3, min(_JUDGED_LINES, 8 * _JUDGED_CELLS // len(lower[-1]))) :] if lower else []
    dialect = lower and (_delimited(lower, options.decimal) or _patterned(lower))
    start = next((at for at, line in enumerate(lines) if dialect.is_data(line)), None) if dialect else None
    if not dialect or start is None:
        return None
    above = [at for at in range(start) if lines[at].strip()][-_LINES_ABOVE:]
    named = {at: names for at in above if (names := _names(lines[at], dialect))}
    if options.header and not named:  # a header of numbers
        named[start], start = _cells(lines[start], dialect.separator or ",", dialect.brackets), start + 1
    if not named or options.header is False or any(dialect.keys):
        return replace(dialect, encoding=encoding), start
    # Units under the names repeat, or are short.
    best = max(named, key=lambda at: (len(set(named[at])), not _are_units(named[at]), at))
    units = next((tuple(named[at]) for at in named if at > best), ())
    heading = tuple(head[best:start])
    return replace(dialect, encoding=encoding, header=tuple(named[best]), units=units, heading=heading), start


def _cells(line: str, separator: str, brackets: str) -> list[str]:
    line = line.translate(dict.fromkeys(map(ord, brackets))) if brackets else line
    if '"' in line:
        return [cell.strip() for cell in split_records(line, separator)[0][0]]
    return line.split() if separator == " " else [cell.strip() for cell in line.split(separator)]


def _kind(cell: str, decimal: str) -> str:
    pointed = cell.replace(",", ".") if decimal == "," else cell
    if re.fullmatch(NUMBER, pointed) and not (decimal == "," and "." in cell):
        return "number"
    if not cell or re.fullmatch(GAP, cell):
        return "gap"
    if re.fullmatch(_STAMP, pointed):
        return "stamp"
    return (
        "dressed"
        if _DRESSED.fullmatch(cell) and not (is_date(cell) and ">" not in cell and ":" not in cell)
        else "word"
    )


def _delimited(lines: list[str], decimal: str | None) -> Dialect | None:
    """The way of splitting the lines that gives the most numbers, and leaves none inside a cell."""
    # Brackets that come and go are no tuples, but how an accountant writes a minus.
    usual = Counter(line.count("(") for line in lines).most_common(1)[0][1] >= _REGULAR * len(lines)
    for brackets in ("", _BRACKETS if usual else ";"):
        separators = [mark for mark in ",;\t| " if mark in lines[-1].strip() + lines[0].strip()] or [",", ";"]
        choices = [(mark, point) for mark in separators for point in decimal or ".," if mark != point]
        found = [_split(lines, mark, point, brackets.replace(mark, "")) for mark, point in choices or [(";", ",")]]
        if dialects := list(filter(None, found)):
            return max(dialects, key=lambda dialect: dialect.kinds.count("number"))
    return None


def _split(lines: list[str], separator: str, decimal: str, brackets: str) -> Dialect | None:
    records = [_cells(line, separator, brackets) for line in lines]
    width, count = Counter(map(len, records)).most_common(1)[0]
    full = [record for record in records if len(record) == width]
    kinds = []
    for cells in zip(*full, strict=True):
        seen = Counter(kind for cell in cells if (kind := _kind(cell, decimal)) != "gap")
        # A marker such as `ERR` can outnumber a sensor's readings, but does not vary as they do.
        is_number = len({cell for cell in cells if _kind(cell, decimal) == "number"}) > 3 and not seen["dressed"]
        kind = "number" if is_number or not seen else seen.most_common(1)[0][0]
        is_label = len(set(cells)) <= min(3, len(cells) / 4) and all(re.search("[A-Za-z]{3}", cell) for cell in cells)
        kinds.append("word" if kind == "dressed" and is_label else kind)
    used = max((at + 1 for record in full for at, cell in enumerate(record) if cell), default=0)
    if 2 * count < len(lines) or "dressed" in kinds or "number" not in kinds[:used]:
        return None
    is_padded = separator == " " and any(line != " ".join(line.split()) for line in lines)
    is_quoted = 2 * sum('"' in line for line in lines) > len(lines)
    return Dialect(tuple(kinds[:used]), separator, decimal, brackets, width - used, is_quoted, is_padded)


def _patterned(lines: list[str]) -> Dialect | None:
    """For lines such as `12:00:01.250 -> x:1 y:2`, which are alike but for their numbers."""
    (pattern, kinds, keys), count = Counter(map(_pattern, lines)).most_common(1)[0]
    has_decimal_commas = any(re.search(r"\d,\d+;[-\d]", line) for line in lines)  # each would be taken for two numbers
    is_alike = 2 * count >= len(lines) and "number" in kinds and not has_decimal_commas
    return Dialect(kinds, pattern=pattern, keys=keys) if is_alike else None


def _pattern(line: str) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """A word that names a number, or is its unit, is part of the pattern. Any other is a column."""
    tokens = [(str(found.lastgroup), found[0]) for found in _TOKEN.finditer(line)]
    leads = [False] * (len(tokens) + 1)  # whether a token is the start of a key, or inside one
    for at, (kind, text) in reversed(list(enumerate(tokens))):
        is_before_number = at + 1 < len(tokens) and tokens[at + 1][0] == "number"
        is_inner = kind == "word" or text in '"()[]/%'
        leads[at] = text in ":=" or (is_inner and leads[at + 1]) or (kind == "word" and is_before_number)
    pieces, kinds, keys, key, is_unit = [], list[str](), list[str](), list[str](), False
    for at, (kind, text) in enumerate(tokens):
        is_unit = at > 0 and (tokens[at - 1][0] == "number" or is_unit) and (kind == "word" or text in "/^°%")
        if kind == "mark" or (kind == "word" and (leads[at] or is_unit)):
            key += [text] * (kind == "word" and leads[at])
            pieces.append(r"\s*" + (re.escape(text) if text.isascii() else text))
            continue
        group = {"stamp": _STAMP, "number": f"{NUMBER}|{GAP}", "word": r"[A-Za-z_][\w-]*"}[kind]
        between = r"\s+" if pieces and pieces[-1].endswith(")") and "(?P<" in pieces[-1] else r"\s*"
        pieces.append(f"{between}(?P<c{len(kinds)}>{group})")
        kinds.append(kind)
        keys.append(" ".join(key))
        key = []
    # One key before several numbers is a tag for the line, which does not name them.
    are_named = all(name for name, kind in zip(keys, kinds, strict=True) if kind == "number")
    return "^" + "".join(pieces) + r"\s*$", tuple(kinds), tuple(keys) if are_named else ()


def _names(line: str, dialect: Dialect) -> list[str] | None:
    """The names on a line above the data, if it could be the header."""
    width, stamp = len(dialect.kinds), re.match(rf"\W?(?:{_STAMP})\W*\s", line)
    line, is_comment = re.subn(r"^(?:#+|%|//|;(?!.*;))\s*", "", line[stamp.end() :] if stamp else line)
    if dialect.brackets or dialect.pattern:
        line = re.sub(r"^\s*[(\[](.*)[)\]]\s*$|;\s*$", lambda found: found[1] or "", line)
    separator = dialect.separator or next((mark for mark in ",;\t" if mark in line), " ")
    cells = [tidy(cell.strip("'")) for cell in _cells(line, separator, "")]
    if stamp or (dialect.kinds[0] == "stamp" and len(cells) == width - 1):  # a terminal stamps the lines
        cells = ["time", *[""] * max(0, width - 1 - len(cells)) * bool(dialect.separator), *cells]
    elif len(cells) == width - 1 and dialect.is_quoted:  # R gives no name to its row numbers
        cells = ["row", *cells]
    elif len(cells) == width + 1 and is_comment and all(cells):  # the first says that the names follow
        cells = cells[1:]
    # Any message is words between spaces, so those must fit exactly, and the data must have no words of its own.
    if separator == " " and (len(cells) > width or re.search(r"\*[A-Za-z]", dialect.pattern)):
        return None
    cells = cells[:width]
    numeric = [cell for cell, kind in zip(cells, dialect.kinds, strict=False) if kind == "number"]
    are_words = all(
        _kind(cell, dialect.decimal) != "number" and not re.search(r"[:=]\s*\d|\ufffd", cell) for cell in numeric
    )
    return cells if len(cells) == width and are_words and re.search(r"[^\W\d]", "".join(numeric)) else None


def _are_units(names: list[str]) -> bool:
    is_time = any(name.lower() in ("s", "ms", "us", "sec") for name in names)
    return all(re.fullmatch(r"[(\[].*[)\]]|", name) for name in names) or (is_time and max(map(len, names)) <= 6)
