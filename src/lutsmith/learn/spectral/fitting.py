"""From examples and a budget to a model with a spectrum."""

from dataclasses import replace

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.augment.spectra import Augmenter
from lutsmith.learn.augment.speech import SpeechAugmenter
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.sliding.budget import Limits
from lutsmith.learn.sliding.trainer import Settings
from lutsmith.learn.spectral.budget import SpectralBudget
from lutsmith.learn.spectral.design import SPEECH_TAPS, STEADY_TAPS, is_speech, linear_spectra, mel_spectrum
from lutsmith.learn.spectral.trainer import train_spectral
from lutsmith.model import Array, Network, SoundFrontend

_MOST_ROWS = 50_000
# For speech, and for steady signals.
_TABLES_A_CLASS, _FEWEST_TABLES = (100, 24), (300, 96)
_STEPS_A_ROW, _STEPS = (1.0, 0.5), ((500, 5000), (400, 1200))


def spectral_budget(limits: Limits, samples: Array, floats: bool | None) -> SpectralBudget:
    """For some rows, `[rows, time, channels]`, of which none is background. Raises if no spectrum fits."""
    frontend, labels = limits.frontend, limits.labels
    if limits.firmware.mcu == "atmega328p":
        raise LutsmithError("a spectrum needs a chip of 32 bits, which the atmega328p is not")
    if isinstance(frontend, SoundFrontend):
        labels += tuple(label for label in frontend.unreported[:1] if label not in labels)
    speaks = is_speech(frontend, samples)
    refusal = LutsmithError(
        f"no spectrum fits windows of {frontend.length:,} x {len(frontend.channels):,} samples, one every "
        f"{frontend.hop:,}; give a longer --window, a --hop that is a power of two, or fewer channels"
    )
    for spectrum in [mel_spectrum(frontend, samples)] if speaks else linear_spectra(frontend):
        taps = min(spectrum.frames, SPEECH_TAPS if speaks else STEADY_TAPS)
        try:
            return SpectralBudget(**vars(replace(limits, labels=labels)), spectrum=spectrum, taps=taps).settled(floats)
        except LutsmithError as error:
            refusal = error
    raise refusal


def fit_spectral(
    examples: Examples,
    budget: SpectralBudget,
    how: Settings,
    effort: float,
    rng: np.random.Generator,
    threads: int,
    progress: Progress,
) -> tuple[Network, Settings]:
    spectrum, sound, warp, jitter = budget.spectrum, budget.frontend, how.warp or 0.0, how.jitter or 0.0
    if len(examples) > _MOST_ROWS:
        chosen, counts = np.unique(examples.draw(_MOST_ROWS, rng), return_counts=True)
        examples = replace(examples.take(chosen), weights=counts / counts.mean())
    if spectrum.has_level:
        background = budget.labels.index(sound.unreported[0]) if isinstance(sound, SoundFrontend) else None
        augmenter: Augmenter = SpeechAugmenter(spectrum, examples, warp, jitter, threads, background, rng)
    else:
        augmenter = Augmenter(spectrum, examples, warp, jitter, threads)
    kind = int(not spectrum.has_level)
    size = budget.size(max(_FEWEST_TABLES[kind], _TABLES_A_CLASS[kind] * len(budget.labels)))
    steps = max(50, round(effort * np.clip(_STEPS_A_ROW[kind] * len(examples), *_STEPS[kind])))
    network, calibration = train_spectral(examples, augmenter, budget, size, steps, rng, threads, progress)
    how = replace(how, calibration=how.calibration or calibration)
    scale = float(f"{network.head.logit_scale * (how.calibration or 1):.3g}")
    return replace(network, head=replace(network.head, logit_scale=scale)), how
