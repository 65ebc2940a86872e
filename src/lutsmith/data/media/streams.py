"""Whole sound files, for a model to listen to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lutsmith.data.arrays import holds_arrays
from lutsmith.data.media import decoding, tracks
from lutsmith.data.media.decoding import as_pcm, is_silent, mono, point_out_silent
from lutsmith.data.media.folders import wanted_files
from lutsmith.data.sources import File, files_in, is_collection, is_pipe, read_each, spread
from lutsmith.model import Array, SoundFrontend

_FILES_AT_ONCE = 32


class Sound(NamedTuple):
    file: File
    samples: Array  # 16-bit PCM


@contextmanager
def sound_files(path: Path) -> Iterator[tuple[Sequence[File], list[File]]]:
    """The sounds that `stream_rows` would read, and the label tracks beside them. Other data has neither."""
    if not (path.is_file() or path.is_dir() or is_pipe(path)) or holds_arrays(path):
        yield [], []
        return
    with files_in(path) as files:
        stems = {file.path.with_suffix("") for file in files if file.suffix in decoding.SUFFIXES}
        beside = files if is_collection(path) else map(File.at, filter(Path.is_file, path.parent.iterdir()))
        marks = [file for file in beside if file.suffix in tracks.SUFFIXES and file.path.with_suffix("") in stems]
        marked = {file.path for file in marks}
        others = [file for file in files if file.path not in marked]
        yield wanted_files(others, path, "audio") if stems or is_pipe(path) else [], marks


def sounds_of(files: Sequence[File], rate: int) -> Iterator[Sound]:
    """Each whole file in turn."""
    silent = []
    for start in range(0, len(files), _FILES_AT_ONCE):
        some = files[start : start + _FILES_AT_ONCE]
        for file, samples in zip(some, read_each(some, lambda file: as_pcm(mono(file, rate))), strict=True):
            silent += [file] * is_silent(samples / np.float32(2**15), rate)
            yield Sound(file, samples)
    point_out_silent(silent)


def joined_sounds(frontend: SoundFrontend, path: Path, limit: int) -> list[Array]:
    """About `limit` samples from all over the data, as one recording. Silence follows each word."""
    sounds, window = [], frontend.length
    with sound_files(path) as (files, _):
        for _, samples in sounds_of(spread(files, max(1, limit // (2 * window))), frontend.rate):
            sounds.append(np.pad(samples[:limit], (0, window * bool(frontend.longest_clip))))
            if (limit := limit - len(sounds[-1])) <= 0:
                break
    return [np.concatenate(sounds)[:, None]] if sounds else []
