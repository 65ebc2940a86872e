"""The examples in the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def examples(page):
    """The language and the text of each block that is meant to be run, in order."""
    return re.findall(r"^```(sh|python)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
