"""Users' text inside generated C and Verilog, where it must stay text."""

import re
import unicodedata
from collections.abc import Iterable

import jinja2

# These could end or open a comment, form a trigraph, or call a Verilog macro.
_ACTIVE = re.compile(r'[\\"`]|(?<=[*/])/|/(?=\*)|(?<=\?)\?')


def quoted(value: object) -> str:
    """One line in double quotes that is safe in any comment, and between backticks in Markdown."""
    inert = _ACTIVE.sub(lambda match: f"\\x{ord(match[0]):02x}", str(value))
    return '"' + "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in inert) + '"'


def identifiers(names: Iterable[object]) -> list[str]:
    """A distinct word of capitals, digits and underscores for each name. Put a prefix in front of it."""
    words: dict[str, None] = {}
    for position, name in enumerate(names):
        plain = unicodedata.normalize("NFKD", str(name)).encode("ascii", "ignore").decode()
        spelt = re.sub(r"^-(?=\d)", "MINUS_", plain).replace("<", "_LT_").replace(">", "_GT_")
        word = "_".join(re.findall(r"[A-Z0-9]+", spelt.upper()))[:40].rstrip("_") or str(position)
        while word in words:
            word = f"{word}_{position}"
        words[word] = None
    return list(words)


def templates(package: str) -> jinja2.Environment:
    """The templates in a package's `templates` folder, with `quoted` as a filter."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters["quoted"] = quoted
    return environment
