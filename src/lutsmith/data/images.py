"""Pictures to rows of pixels, by the recipe of `ImageFrontend`."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from lutsmith.data.parts import Decision, Options, Part
from lutsmith.data.sources import File, read_each, reading, spread
from lutsmith.errors import LutsmithError
from lutsmith.model.frontend import ImageFrontend

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
OPTIONS = ("size", "colour")

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_LARGEST_KEPT = 64 * 64
_REDUCED = 32 * 32


def design(files: Sequence[File], options: Options) -> tuple[ImageFrontend, str, list[Decision]]:
    """Small pictures keep their size. Larger ones shrink to about a thousand pixels of the same shape."""
    sizes, coloured = zip(*read_each(spread(files, 100), _survey), strict=True)
    size = np.median(sizes, axis=0)
    if size.prod() > _LARGEST_KEPT:
        size *= (_REDUCED / size.prod()) ** 0.5
    width, height = options.size or (max(1, round(side)) for side in size)
    colour = any(coloured) if options.colour is None else options.colour
    description = f"{width} x {height} {'colour' if colour else 'grey'} pixels"
    return ImageFrontend(height=height, width=width, colour=colour), description, []


def read(frontend: ImageFrontend, file: File, options: Options) -> Part:
    small = _picture(file).resize((frontend.width, frontend.height), Image.Resampling.BOX)
    return Part(np.asarray(small.convert("RGB" if frontend.colour else "L"))[None])


def _survey(file: File) -> tuple[tuple[int, int], bool]:
    picture = _picture(file)
    pixels = np.asarray(picture.resize((32, 32), Image.Resampling.BOX).convert("RGB"))
    return picture.size, bool(np.ptp(pixels, axis=2).max() > 2)  # JPEG tints grey a little


def _picture(file: File) -> Image.Image:
    """Upright, opaque, and of mode L or RGB."""
    with reading(file.name, OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        try:
            picture: Image.Image = Image.open(io.BytesIO(file.read()), formats=_FORMATS)
        except Image.UnidentifiedImageError:
            raise LutsmithError(f"{file.name} is not a PNG, JPEG or similar picture; remove it") from None
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode == "F":
        raise LutsmithError(f"{file.name} has floating-point pixels; save it with 8 or 16 bits")
    if picture.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them
        return Image.fromarray((np.clip(np.asarray(picture), 0, 65535) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")
