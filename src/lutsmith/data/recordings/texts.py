"""Text files into logs. Small files are parsed many at once and large ones in pieces, on every core."""

import codecs
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby
from typing import NamedTuple

import chardet
import numpy as np

from lutsmith.data.parts import Options
from lutsmith.data.recordings.dialects import Dialect, find_dialect
from lutsmith.data.recordings.lines import Lines, parse_lines
from lutsmith.data.recordings.logs import Log, Unread
from lutsmith.data.recordings.records import find_cycle, joined_lines
from lutsmith.data.sources import File, reading
from lutsmith.jit.threads import core_count
from lutsmith.limits import MAX_LINE_CHARACTERS, MAX_LOG_BYTES, check_limit
from lutsmith.notes import listed

_PIECE_BYTES = 1 << 21
_HEAD_BYTES, _HEAD_LINES = 1 << 18, 1000
_PREAMBLE_BYTES = 1 << 13  # in which a known header is looked for
_KNOWN_DIALECTS = 8
_MOST_DAMAGE, _FEW_FAULTS = 0.05, 3  # a share of a file's lines, and a number that any file may have
_LIKE_DATA = re.compile(r"\W{0,2}\d")


class _Piece(NamedTuple):
    file: File
    dialect: Dialect | None
    content: bytes  # whole lines or, with no dialect, the reason
    above: tuple[str, ...] = ()  # damaged lines before the data


def text_logs(files: Iterable[File], options: Options, shares_dialects: bool = True) -> Iterator[Log | Unread]:
    """One for each file, in order."""
    known = deque[Dialect](maxlen=_KNOWN_DIALECTS * shares_dialects)
    batches = _batches(piece for file in files for piece in _pieces(file, known, options))
    with ThreadPoolExecutor(core_count()) as pool:
        parsed = chain.from_iterable(pool.map(_parsed, batches, buffersize=2 * core_count()))
        for _, pieces in groupby(parsed, lambda pair: id(pair[0].file)):
            log = _assembled(list(pieces))
            # A file may only start like the one before.
            is_doubtful = shares_dialects and isinstance(log, Unread) and log.is_damaged
            yield from text_logs([log.file], options, shares_dialects=False) if is_doubtful else [log]


def _pieces(file: File, known: deque[Dialect], options: Options) -> Iterator[_Piece]:
    with reading(file.name), file.open() as stream:
        block = stream.read(_PIECE_BYTES)
        encoding = options.encoding or (_encoding(block) if b"\0" in block[:64] else "")
        # Whatever writes ASCII as itself is parsed as it is.
        decoder = (
            None
            if not encoding or "1\n".encode(encoding) == b"1\n"
            else codecs.getincrementaldecoder(encoding)("replace")
        )
        rest, dialect, size, cycle = b"", None, 0, None
        while block:
            check_limit(size := size + len(block), MAX_LOG_BYTES, f"bytes in {file.name}", "split it")
            following = stream.read(_PIECE_BYTES) if len(block) == _PIECE_BYTES else b""
            content = rest + (decoder.decode(block).encode() if decoder else block)
            end = (content.rfind(b"\n") + 1 or content.rfind(b"\r", 0, -2) + 1) if following else len(content)
            content, rest, block = _plain_lines(content[:end]), content[end:], following
            if dialect is None and options.window != 1 and not options.axes:
                cycle = find_cycle(content)
            if cycle:
                content, open_step = joined_lines(content, cycle, is_last=not following)
                rest = open_step + rest
            check_limit(len(rest), MAX_LINE_CHARACTERS, f"characters on a line of {file.name}", "is it a recording?")
            if dialect is not None and content:
                yield _Piece(file, dialect, content)
            elif content.strip():
                yield (first := _first_piece(file, content, known, "utf-8" if decoder else encoding, options))
                if (dialect := first.dialect) is None:
                    return
        if dialect is None:
            yield _Piece(file, None, b"is empty")


def _encoding(start: bytes) -> str:
    return chardet.detect(start[:_HEAD_BYTES], encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"] or ""


def _plain_lines(content: bytes) -> bytes:
    """Each ends in a line feed. NULs are where a logger reserved room, and a lone return is another line ending."""
    if b"\0" in content:
        content = content.replace(b"\0", b"")
    if b"\x1b" in content:  # a terminal's colours
        content = re.sub(rb"\x1b\[[\d;]*[A-Za-z]", b"", content)
    if b"\xe2" in content:
        content = content.replace("\N{MINUS SIGN}".encode(), b"-")
    if b"]" in content:  # a time to the microsecond, as in `[00:00:01.234,567]`
        content = re.sub(rb"(:\d\d\.\d{3}),(\d{3}\])", rb"\1\2", content)
    if b"\r" in content and content.count(b"\r") != content.count(b"\r\n"):
        content = re.sub(rb"\r+\n|\r", b"\n", content)
    return content if content.endswith(b"\n") or not content else content + b"\n"


def _first_piece(file: File, content: bytes, known: deque[Dialect], encoding: str, options: Options) -> _Piece:
    content = content.removeprefix(codecs.BOM_UTF8)
    for dialect in known:
        if (start := _data_start(content, dialect)) is not None:
            return _Piece(file, dialect, content[start:])
    head = content[: content.find(b"\n", min(len(content), max(_HEAD_BYTES, 8 * content.find(b"\n"))) - 1)]
    lines = head.split(b"\n")[:_HEAD_LINES]
    encoding = (encoding or _encoding(head) or "utf-8").replace("ascii", "utf-8")
    encoding = encoding if "1\n".encode(encoding) == b"1\n" else "utf-8"
    if (found := find_dialect([line.rstrip(b"\r") for line in lines], encoding, options)) is None:
        return _Piece(file, None, b"has no lines of decimal numbers")
    dialect, start = found
    known.appendleft(dialect)
    texts = [] if dialect.heading else [line.decode(errors="replace").strip() for line in lines[:start]]
    above = tuple(filter(_LIKE_DATA.match, texts))
    return _Piece(file, dialect, content[sum(map(len, lines[:start])) + start :], above)


def _data_start(content: bytes, dialect: Dialect) -> int | None:
    """Where the data starts, if the file is plainly in this dialect."""
    start = content.find(dialect.heading[0], 0, _PREAMBLE_BYTES + len(dialect.heading[0])) if dialect.heading else 0
    if start < 0 or (start and content[start - 1] != ord("\n")):
        return None
    for line in dialect.heading:
        end = content.find(b"\n", start)
        if end < 0 or content[start:end].rstrip(b"\r") != line:
            return None
        start = end + 1
    first = content[start : content.find(b"\n", start)].rstrip(b"\r")
    return start if dialect.is_data(first.decode(dialect.encoding, "replace")) else None


def _batches(pieces: Iterable[_Piece]) -> Iterator[list[_Piece]]:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        if (size := size + len(piece.content)) >= _PIECE_BYTES // 2:
            yield batch
            batch, size = [], 0
    yield batch


def _parsed(batch: list[_Piece]) -> list[tuple[_Piece, Lines | None]]:
    found: dict[int, Lines] = {}
    for dialect in {piece.dialect for piece in batch if piece.dialect and piece.content}:
        own = [at for at, piece in enumerate(batch) if piece.dialect is dialect]
        values, is_blank, others = parse_lines(b"".join(batch[at].content for at in own), dialect)
        start, places = 0, np.array(list(others), np.int64)
        for at in own:
            stop = values.shape[1] if len(own) == 1 else start + batch[at].content.count(b"\n")
            inside = places[slice(*np.searchsorted(places, (start, stop)))].tolist() if others else []
            blanks = None if is_blank is None else is_blank[start:stop]
            found[at], start = (
                Lines(values[:, start:stop], blanks, {line - start: others[line] for line in inside}),
                stop,
            )
    return [
        (piece if piece.dialect is None else piece._replace(content=b""), found.get(at))
        for at, piece in enumerate(batch)
    ]


def _assembled(pieces: list[tuple[_Piece, Lines | None]]) -> Log | Unread:
    file, dialect, reason, above = pieces[0][0]
    if dialect is None:
        return Unread(file, reason.decode())
    parts, takes, breaks, rows = [], [], [], 0
    faults, skipped, example = len(above), len(above), next(iter(above), "")
    for values, is_blank, others in filter(None, (lines for _, lines in pieces)):
        if others or (is_blank is not None and is_blank.any()):
            assert is_blank is not None
            is_data = ~is_blank
            is_data[list(others)] = False
            before = rows + np.cumsum(is_data) - is_data
            takes.append(before[is_blank])
            for row, run in groupby(others, before.__getitem__):
                texts = [others[line] for line in run]
                if _is_restart(texts, dialect):
                    breaks.append(row)
                damaged = [text for text in texts if _LIKE_DATA.match(text) and not _is_restart([text], dialect)]
                faults += len(damaged)
                skipped += len(texts) - sum(
                    text.encode(dialect.encoding, "replace") in dialect.heading for text in texts
                )
                example = example or (damaged or texts)[0]
            values = values[:, is_data]
        parts.append(values)
        rows += values.shape[1]
    if not rows:
        return Unread(file, "has no lines of numbers", is_damaged=True)
    if faults > max(_FEW_FAULTS, _MOST_DAMAGE * (rows + faults)) or skipped > max(rows, _HEAD_LINES):
        instance = f", such as {listed([example])}" if example else ""
        return Unread(file, f"has {skipped:,} lines that are unlike its {rows:,} others{instance}", is_damaged=True)
    values = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
    if not (takes or breaks or skipped):
        return Log(file, dialect.columns, values)
    starts = np.setdiff1d(np.concatenate([[0], *takes]), [0, rows]).astype(np.int64)
    starts = starts if 3 * len(starts) < rows else starts[:0]  # some terminals put a blank line after every line
    return Log(file, dialect.columns, values, starts, np.array(breaks, np.int64), skipped, example)


def _is_restart(texts: list[str], dialect: Dialect) -> bool:
    """Whether time was lost at some lines that are not data. One damaged line loses only itself."""
    header = dialect.heading[0].decode(dialect.encoding, "replace").strip() if dialect.heading else "\n"
    return (
        len(texts) > 1
        or texts[0].endswith(header)
        or bool(
            _LIKE_DATA.match(texts[0])
            and re.search("[A-Za-z]{4}", texts[0])
            and not dialect.columns.words
            and not dialect.pattern
        )
    )
