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
    """A distinct word of capitals, digits and underscores for each name. Put a prefix in front of it.

    Where names would share a word, it goes to the one that it spells most nearly: `T`, and not `t` or `ΔT`.
    """
    texts = list(map(str, names))
    words = [_word(text) or str(position) for position, text in enumerate(texts)]
    wanted, taken = set(words), set()
    for at in sorted(range(len(words)), key=lambda at: _distance(texts[at], words[at])):
        if words[at] in taken:
            words[at] += f"_{at}"
            while words[at] in wanted or words[at] in taken:
                words[at] += f"_{at}"
        taken.add(words[at])
    return words


def _word(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    spelt = re.sub(r"^-(?=\d)", "MINUS_", plain).replace("<", "_LT_").replace(">", "_GT_")
    return "_".join(re.findall(r"[A-Z0-9]+", spelt.upper()))[:40].rstrip("_")


def _distance(name: str, word: str) -> tuple[bool, bool, bool]:
    return re.sub("[ _-]+", "_", name.upper()) != word, name.upper() != word, name != word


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
