"""Running Yosys from the `pyosys` package. It gets a process of its own, because its errors end one."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from lutsmith.errors import LutsmithError, MissingTool
from lutsmith.targets.programs import run_program

_RUNNER = "from pyosys import libyosys as y; y.run_pass('script script.ys', y.Design())"


def has_yosys() -> bool:
    return find_spec("pyosys") is not None


def yosys_name() -> str:
    return f"Yosys {version('pyosys')}"


def run_yosys(commands: Iterable[str], folder: Path, purpose: str, timeout: float | None = None) -> str:
    if not has_yosys():
        raise MissingTool.extra(purpose, "hardware")
    (folder / "script.ys").write_text("\n".join(commands) + "\n")
    return run_program([sys.executable, "-P", "-c", _RUNNER], folder, purpose, timeout)


@contextmanager
def working_copy(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """A temporary folder with copies of these files, so that tools write nothing beside the user's, and
    never see a path with spaces."""
    with TemporaryDirectory(prefix="lutsmith-") as scratch:
        for name in names:
            if not (folder / name).is_file():
                raise LutsmithError(f"{folder / name} is missing; export again")
            shutil.copyfile(folder / name, Path(scratch, name))
        yield Path(scratch)
