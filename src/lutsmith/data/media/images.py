"""Pictures to rows of pixels, by the recipe of `ImageFrontend`."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from lutsmith.data.parts import Decision, Options, Part
from lutsmith.data.sources import File, read_each, reading, spread
from lutsmith.errors import LutsmithError
from lutsmith.model import ImageFrontend

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
OPTIONS = ("size", "colour")

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_LARGEST_KEPT = 64 * 64
_REDUCED = 32 * 32


def design(files: Sequence[File], options: Options) -> tuple[ImageFrontend, str, list[Decision]]:
    """Small pictures keep their size. Larger ones shrink to about a thousand pixels of the same shape."""
    pictures = read_each(spread(files, 100), _thumbnail)
    sizes, small = zip(*pictures, strict=True)
    size = np.median(sizes, axis=0)
    if size.prod() > _LARGEST_KEPT:
        size *= (_REDUCED / size.prod()) ** 0.5
    width, height = options.size or (max(1, round(side)) for side in size)
    tone: dict[str, Any] = {"background": _background(small), "levels": _levels(small)}
    shown = (np.asarray(_in_bytes(picture, **tone).convert("RGB")) for picture in small)
    is_coloured = any(np.ptp(pixels, axis=2).max() > 2 for pixels in shown)  # JPEG tints grey a little
    colour = is_coloured if options.colour is None else options.colour
    description = f"{width} x {height} {'colour' if colour else 'grey'} pixels"
    return ImageFrontend(height=height, width=width, colour=colour, **tone), description, []


def read(frontend: ImageFrontend, file: File, options: Options) -> Part:
    picture = _in_bytes(_picture(file), frontend.background, frontend.levels)
    small = picture.resize((frontend.width, frontend.height), Image.Resampling.BOX)
    return Part(np.asarray(small.convert("RGB" if frontend.colour else "L"))[None])


def _thumbnail(file: File) -> tuple[tuple[int, int], Image.Image]:
    """A picture's size, and some of its pixels as they are."""
    picture = _picture(file)
    return picture.size, picture.resize((min(64, picture.width), min(64, picture.height)), Image.Resampling.NEAREST)


def _background(pictures: Sequence[Image.Image]) -> str:
    """Light strokes on nothing would vanish on white."""
    clear = [
        np.asarray(each.convert("LA"), np.float64)
        for each in pictures
        if each.mode != "I" and each.has_transparency_data
    ]
    light, alpha = np.concatenate(
        [np.empty((0, 2)), *(each.reshape(-1, 2) for each in clear if each[..., 1].min() < 255)]
    ).T
    return "black" if light @ alpha > 160 * alpha.sum() else "white"


def _levels(pictures: Sequence[Image.Image]) -> tuple[int, int]:
    """A thermal or depth camera uses a narrow part of 16 bits. Among pictures of 8 bits, they span the same range."""
    if any(picture.mode != "I" for picture in pictures):
        return 0, 65_535
    values = np.concatenate([np.asarray(picture).ravel() for picture in pictures]).clip(0, 65_535)
    low, high = np.quantile(values, [0.0005, 0.9995], method="nearest")  # without dead pixels
    return (int(low), int(high)) if low < high else (int(values.min()), int(values.max()))


def _in_bytes(picture: Image.Image, background: str, levels: tuple[int, int]) -> Image.Image:
    """Opaque, and of mode L or RGB."""
    if picture.mode == "I":  # Pillow would clip 16 bits, not scale them
        low, high = levels
        return Image.fromarray(((np.asarray(picture).clip(low, high) - low) * 256 // (high - low + 1)).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, background), picture.convert("RGBA"))
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def _picture(file: File) -> Image.Image:
    """Upright, and of mode I if it has 16 bits."""
    with reading(file.name, OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        try:
            picture: Image.Image = Image.open(io.BytesIO(file.read()), formats=_FORMATS)
        except Image.UnidentifiedImageError:
            raise LutsmithError(f"{file.name} is not a PNG, JPEG or similar picture; remove it") from None
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode == "F":
        raise LutsmithError(f"{file.name} has floating-point pixels; save it with 8 or 16 bits")
    return picture.convert("I") if picture.mode.startswith("I") else picture
