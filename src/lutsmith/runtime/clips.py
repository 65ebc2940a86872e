"""Finding the word in a clip of sound."""

from collections.abc import Iterable

import numpy as np

from lutsmith.model import Array

SPEECH_RATES = (4000, 22_050)

_BURST = 3.2  # 10 dB
_BLOCK_SECONDS = 0.032
_EDGE_SHARE = 0.02  # of the loudness, which is left out at each end
_QUIET_SHARE = 0.1  # of the blocks, which show the background


def block_loudness(samples: Array, rate: float) -> tuple[Array, int]:
    """The standard deviation in each block of samples `[..., time]`, and the length of a block."""
    size = max(1, min(samples.shape[-1], round(_BLOCK_SECONDS * rate)))
    blocks = samples[..., : samples.shape[-1] // size * size].reshape(*samples.shape[:-1], -1, size)
    return blocks.std(axis=-1, dtype=np.float32), size


def are_bursts(clips: Iterable[Array], rate: float) -> bool:
    """Whether most have a part that is much louder than their background, as a word has and a motor has not."""
    loudness = (block_loudness(clip, rate)[0] for clip in clips)
    return bool(np.mean([each.max() > _BURST * np.quantile(each, _QUIET_SHARE) for each in loudness]) > 0.5)


def loud_blocks(loudness: Array) -> tuple[Array, Array]:
    """The first block that stands out of the background, and the one after the last."""
    above = np.maximum(0, loudness - 2 * np.quantile(loudness, _QUIET_SHARE, axis=-1, keepdims=True)) + 1e-6
    shares = np.cumsum(above, axis=-1) / above.sum(axis=-1, keepdims=True)
    return (shares < _EDGE_SHARE).sum(axis=-1), (shares < 1 - _EDGE_SHARE).sum(axis=-1) + 1


def loud_span(samples: Array, rate: float) -> tuple[int, int]:
    if not len(samples):
        return 0, 0
    loudness, size = block_loudness(samples, rate)
    first, last = loud_blocks(loudness)
    return int(first) * size, int(last) * size


def word_window(samples: Array, length: int, rate: float) -> Array:
    """A short clip amid silence, or the window of a longer one that is centred on its loudest part."""
    if (spare := length - len(samples)) >= 0:
        return np.pad(samples, (spare // 2, spare - spare // 2))
    loudness, size = block_loudness(samples, rate)
    loudest = size * int(np.convolve(loudness**2, np.ones(length // size), "valid").argmax())
    middle = loudest + sum(loud_span(samples[loudest : loudest + length], rate)) // 2
    start = min(max(0, middle - length // 2), -spare)
    return samples[start : start + length]
