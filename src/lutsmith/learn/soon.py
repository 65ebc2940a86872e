"""SULEEN: a weightless network of Soon filters (Soon Filter paper, section 3)."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.kernels.threads import thread_count
from lutsmith.learn.estimator import Count, Positive, Share, TableClassifier
from lutsmith.learn.examples import Examples
from lutsmith.learn.filter_trainer import FilterTrainer
from lutsmith.learn.progress import Progress
from lutsmith.learn.thermometers import Thermometer, thermometer_bits
from lutsmith.learn.tuples import random_hashes, random_tuples
from lutsmith.limits import MAX_ENTRIES, MAX_HASHES, MAX_TUPLE_SIZE
from lutsmith.model.core import Model, Training


class SoonClassifier(TableClassifier):
    """Hashed one-bit tables whose K reads are summed, trained through a straight-through estimator."""

    method = "soon"

    def __init__(
        self,
        bits: Annotated[int, msgspec.Meta(ge=1, le=4096)] | None = None,
        tuple_size: Annotated[int, msgspec.Meta(ge=1, le=MAX_TUPLE_SIZE)] | None = None,
        entries: Annotated[int, msgspec.Meta(ge=2, le=MAX_ENTRIES)] | None = None,
        hashes: Annotated[int, msgspec.Meta(ge=1, le=MAX_HASHES)] = 2,
        dropout: Share = 0.0,
        epochs: Count | None = None,
        batch_size: Count = 32,
        learning_rate: Positive = 0.01,
        logit_scale: Positive | None = None,
        thermometer: Thermometer = "distributive",
        shift: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.bits = bits
        self.tuple_size = tuple_size
        self.entries = entries
        self.hashes = hashes
        self.dropout = dropout
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.logit_scale = logit_scale
        self.thermometer = thermometer
        self.shift = shift
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.entries is not None and int(self.entries).bit_count() != 1:
            raise LutsmithError(f"entries={self.entries} is not a power of two, which H3 hashes need")

    def _learn(self, examples: Examples, rng: np.random.Generator, progress: Progress) -> Model:
        if self.shift and examples.image_shape is None:
            raise LutsmithError("shift needs images; give X the shape [rows, height, width] or set shift=0")
        levels = self.bits or int(np.clip(4000 // len(examples.inputs), 3, 24))
        bits = thermometer_bits(examples, levels, self.thermometer)
        tuple_size = self.tuple_size or int(np.clip(round(math.log2(len(examples))), 1, min(16, len(bits))))
        entries = self.entries or 1 << min(8, tuple_size)
        epochs = self.epochs or int(np.clip(1_000_000 // len(examples), 10, 240))
        wires = random_tuples(len(bits), tuple_size, rng)
        scale = self.logit_scale or min(1.0, 2 / math.sqrt(len(wires) * self.hashes))
        trainer = FilterTrainer(
            bits,
            wires,
            random_hashes(self.hashes, tuple_size, entries, rng),
            rng.random((len(wires), entries, examples.classes), np.float32) * 2 - 1,
            relaxation="soon",
            logit_scale=scale,
            dropout=self.dropout,
            rng=rng,
        )
        progress.stage("training", epochs * len(examples))
        losses = []
        for epoch in range(epochs):
            rate = self.learning_rate * 0.1 ** (3 * epoch // epochs)
            order, total = examples.draw(len(examples), rng), 0.0
            for chunk in trainer.learn(
                examples,
                order,
                rate=rate,
                batch_size=self.batch_size,
                shift=self.shift,
                threads=thread_count(self.n_jobs),
            ):
                total += float(chunk.sum())
                progress.advance(len(chunk), float(chunk.mean()))
            losses.append(total / len(examples))
        settings = {
            "bits": int(levels),
            "tuple_size": int(tuple_size),
            "entries": int(entries),
            "epochs": int(epochs),
        }
        training = Training(settings=settings, losses=tuple(losses))
        bias = np.zeros(examples.classes, np.int32)
        return Model(
            examples.inputs, bits, (trainer.bank(),), bias, examples.labels, scale, training=training
        )
