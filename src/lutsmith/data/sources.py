"""Files in a folder or an archive, read alike. Archives are read in place, so nothing is ever unpacked."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from compression import zstd
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from lutsmith.errors import LutsmithError
from lutsmith.jit.threads import core_count
from lutsmith.limits import MAX_FILE_BYTES
from lutsmith.model import Array

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")

_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
_HIDDEN = (".", "__MACOSX", "~$", "Thumbs.db", "desktop.ini")
_FILES_AT_ONCE = 16


@dataclass(frozen=True)
class File:
    path: PurePosixPath  # inside its folder or archive
    name: str  # as the user would look for it
    open: Callable[[], IO[bytes]]
    position: int = 0  # a compressed archive is fast only when read in this order

    @classmethod
    def at(cls, path: Path) -> File:
        if unpack := _UNPACKERS.get(path.suffix.lower()):
            return cls(PurePosixPath(path.stem), str(path), partial(unpack, path))
        return cls(PurePosixPath(path.name), str(path), lambda: path.open("rb"))

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def read(self) -> bytes:
        with reading(self.name), self.open() as stream:
            return b"".join(_blocks(self.name, stream))

    def holding(self, content: bytes) -> File:
        return replace(self, open=partial(io.BytesIO, content))


@contextmanager
def reading(name: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into an error that names the file."""
    errors += (
        zipfile.BadZipFile,
        tarfile.TarError,
        gzip.BadGzipFile,
        zlib.error,
        lzma.LZMAError,
        zstd.ZstdError,
        EOFError,
    )
    try:
        yield
    except LutsmithError:
        raise
    except errors as error:
        cause = str(error).strip().partition("\n")[0][:200] or "it ends too soon"
        raise LutsmithError(f"cannot read {name} ({cause}); it may be damaged, so save it again") from None


def is_collection(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith(ARCHIVE_SUFFIXES)


def is_pipe(path: Path) -> bool:
    return str(path) == "-" or path.is_fifo()


@contextmanager
def files_in(path: Path) -> Iterator[list[File]]:
    """The files of a folder or an archive, or the one file at `path`. Hidden files are left out."""
    if is_pipe(path):  # readers go over a file's start more than once
        with tempfile.TemporaryDirectory() as folder:
            copy, is_standard = Path(folder, "piped"), str(path) == "-"
            with nullcontext(sys.stdin.buffer) if is_standard else path.open("rb") as pipe, copy.open("wb") as stream:
                shutil.copyfileobj(pipe, stream)
            yield [replace(File.at(copy), name="standard input" if is_standard else str(path))]
    elif not is_collection(path):
        yield [File.at(path)]
    elif path.is_dir():
        yield _visible(path, ((inner, partial(Path.open, path / inner, "rb")) for inner in _walk(path)))
    elif path.suffix.lower() == ".zip":
        with reading(str(path)), zipfile.ZipFile(path) as zipped:
            entries = sorted(
                (entry for entry in zipped.infolist() if not entry.is_dir()), key=lambda entry: entry.filename
            )
            if any(entry.flag_bits & 1 for entry in entries):
                raise LutsmithError(f"{path} needs a password; unpack it and give the folder")
            yield _visible(path, ((entry.filename, partial(zipped.open, entry)) for entry in entries))
    else:
        with reading(str(path)), tarfile.open(path) as tar:
            yield _visible(path, ((m.name, partial(tar.extractfile, m)) for m in tar if m.isfile()))


def read_each[T](files: Sequence[File], read: Callable[[File], T]) -> list[T]:
    """`read` of every file. Decoders release the GIL, so threads run them side by side."""
    order = sorted(range(len(files)), key=lambda index: files[index].position)
    batches = [order[start : start + _FILES_AT_ONCE] for start in range(0, len(order), _FILES_AT_ONCE)]
    results: dict[int, T] = {}
    with ThreadPoolExecutor(min(8, core_count())) as pool:
        for batch in _tracked(batches):
            loaded = (files[index].holding(files[index].read()) for index in batch)
            results.update(zip(batch, pool.map(read, loaded), strict=True))
    return [results[index] for index in range(len(files))]


def spread[Items: Sequence[Any] | Array](items: Items, count: int) -> Items:
    """At most `count` items, evenly spaced."""
    return cast(Items, items[:: -(-len(items) // count) or 1])


def _blocks(name: str, stream: IO[bytes]) -> Iterator[bytes]:
    total = 0
    while block := stream.read(1 << 20):
        total += len(block)
        if total > MAX_FILE_BYTES:
            raise LutsmithError(f"{name} is larger than the limit of {MAX_FILE_BYTES:,} bytes; split it")
        yield block


def _walk(root: Path) -> list[str]:
    found = []
    for folder, inner, names in os.walk(root, followlinks=True):
        here = Path(folder)
        above = (here.resolve(), *here.resolve().parents)
        inner[:] = [name for name in inner if name[0] != "." and (here / name).resolve() not in above]
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        found += [prefix + name for name in names]
    return sorted(found)


def _visible(source: Path, entries: Iterable[tuple[str, Any]]) -> list[File]:
    paths = ((PurePosixPath(name.replace("\\", "/").lstrip("/")), opener) for name, opener in entries)
    return [
        File(path, f"{source}/{path}", opener, position)
        for position, (path, opener) in enumerate(paths)
        if not any(part.startswith(_HIDDEN) for part in path.parts)
    ]


def _tracked[T](batches: Sequence[T]) -> Iterable[T]:
    if len(batches) < 10 or not sys.stderr.isatty():
        return batches
    from rich.console import Console
    from rich.progress import track

    return track(batches, "Reading files", console=Console(stderr=True), transient=True)
