"""A model of words on whole files: what it hears in them, and how often that is wrong."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, groupby
from pathlib import Path

import numpy as np

from lutsmith.data import Part
from lutsmith.data.labels import as_known
from lutsmith.data.media.decoding import mono
from lutsmith.data.media.streams import Sound, sound_files, sounds_of
from lutsmith.data.media.tracks import Mark, marks_for
from lutsmith.data.sources import is_pipe
from lutsmith.errors import LutsmithError
from lutsmith.model import Label, SoundFrontend
from lutsmith.notes import listed, note
from lutsmith.runtime.clips import word_window
from lutsmith.runtime.listening import Word
from lutsmith.runtime.model import Model
from lutsmith.runtime.timelines import Run
from lutsmith.workflow.predicting import Answers, answers

_CLIPS_AT_ONCE = 1024
_SLACK_SECONDS = 0.5  # by which a word may lie outside its mark, which can be a mere point


def words_frontend(model: Model) -> SoundFrontend | None:
    sound = model.frontend
    return sound if isinstance(sound, SoundFrontend) and sound.longest_clip else None


def heard(model: Model, sounds: Iterable[Sound], n_jobs: int | None) -> Iterator[Answers]:
    """One answer for a clip, and one for each word in a longer recording."""
    frontend = words_frontend(model)
    assert frontend is not None
    for are_clips, some in groupby(sounds, lambda sound: len(sound.samples) <= frontend.longest_clip):
        for batch in batched(some, _CLIPS_AT_ONCE if are_clips else 1, strict=False):
            files = np.array([str(sound.file.path) for sound in batch], object)
            if are_clips:
                rows = np.array([word_window(sound.samples, frontend.length, frontend.rate) for sound in batch])
                yield from answers(model, [Part(rows, files=files, starts=np.zeros(len(rows), int))], n_jobs=n_jobs)
            elif words := model.listen(batch[0].samples, n_jobs):
                _, probabilities, starts, _, scores = map(np.array, zip(*words, strict=True))
                part = Part(scores, files=files.repeat(len(words)), starts=starts)
                yield Answers(part, scores, scores.argmax(axis=1), probabilities)
            else:
                note(f"no word is heard in {files[0]}")
                none = np.empty((0, len(model.labels)), np.int32)
                yield Answers(Part(none, files=files[:0], starts=none[:, 0]), none, none[:, 0], none[:, 0])


def word_timelines(model: Model, sounds: Iterable[Sound], n_jobs: int | None) -> Iterator[tuple[str, list[Run]]]:
    for file, samples in sounds:
        words = model.listen(samples, n_jobs)
        yield str(file.path), [Run(word.start, word.end, int(word.scores.argmax()), word.probability) for word in words]


@dataclass
class Detection:
    """A report that is not the first of a marked word, at its time, is a false alarm."""

    seconds: float = 0.0
    words: int = 0
    misses: int = 0
    false_alarms: int = 0

    def figures(self) -> dict[str, float | None]:
        recall = 1 - self.misses / self.words if self.words else None
        return vars(self) | {"recall": recall, "false_alarms_an_hour": 3600 * self.false_alarms / self.seconds}

    def add(self, found: list[Word], marks: list[tuple[float, float, Label]], samples: int, rate: int) -> None:
        waiting = sorted(marks)
        for word in found:
            start, end = word.start / rate, word.end / rate
            gaps = {
                mark: max(mark[0] - end, start - mark[1])
                for mark in waiting
                if mark[0] <= end + _SLACK_SECONDS and mark[1] >= start - _SLACK_SECONDS and mark[2] == word.label
            }
            if gaps:
                waiting.remove(min(gaps, key=gaps.__getitem__))
            self.false_alarms += not gaps
        self.seconds += samples / rate
        self.words += len(marks)
        self.misses += len(waiting)


def detected_in(model: Model, data: str, n_jobs: int | None) -> Detection | None:
    """`None` unless the model is of words, and the data is long recordings: not clips that folders label."""
    if not (frontend := words_frontend(model)) or is_pipe(Path(data)):
        return None
    with sound_files(Path(data)) as (files, tracks):
        marked = [marks_for(file, tracks) for file in files]
        clips = (
            file.path.parent.name in set(model.labels) - set(frontend.unreported)
            or len(mono(file, frontend.rate)) <= frontend.longest_clip
            for file, marks in zip(files, marked, strict=True)
            if marks is None
        )
        if not files or any(clips):
            return None
        return _detected(model, frontend, zip(sounds_of(files, frontend.rate), marked, strict=True), n_jobs)


def _detected(
    model: Model, frontend: SoundFrontend, recordings: Iterable[tuple[Sound, list[Mark] | None]], n_jobs: int | None
) -> Detection:
    detection, unknown, unmarked = Detection(), set[str](), []
    for (file, samples), marks in recordings:
        unmarked += [str(file.path)] * (marks is None)
        if marks and (last := max(mark.start for mark in marks)) > (seconds := len(samples) / frontend.rate):
            raise LutsmithError(
                f"{file.name} lasts {seconds:,.1f} s, but has a label at {last:g}; give times in seconds"
            )
        labels = as_known(np.array([mark.label for mark in marks]), model.labels).tolist() if marks else []
        unknown |= set(labels) - set(model.labels)
        spoken = [
            (mark.start, mark.end, label)
            for mark, label in zip(marks or (), labels, strict=True)
            if label in model.labels and label not in frontend.unreported
        ]
        detection.add(model.listen(samples, n_jobs), spoken, len(samples), frontend.rate)
    if unknown:
        note(f"the model does not know {listed(sorted(unknown))}, so any word that it hears there is a false alarm")
    if unmarked:
        note(f"no .txt file of labels lies beside {listed(unmarked)}, so any word heard there is a false alarm")
    return detection
