"""What the axes of an array's row are."""

from collections.abc import Sequence

from lutsmith.errors import LutsmithError

_NAMED = ("time", "time,channel", "channel,time", "y,x", "y,x,channel")


def axes_of(text: str | Sequence[str] | None) -> tuple[str, ...]:
    """As a user names them, such as `time,channel`."""
    if text is None:
        return ()
    joined = ",".join(map(str, text)) if isinstance(text, list | tuple) else str(text)
    if (spelt := joined.lower().replace(" ", "").replace("channels", "channel")) not in _NAMED:
        raise LutsmithError(f"axes={joined!r} is not allowed: give one of {', '.join(map(repr, _NAMED))}")
    return tuple(spelt.split(","))


def check_axes(axes: tuple[str, ...], shape: tuple[int, ...]) -> None:
    """`shape` is that of all the rows."""
    if axes and len(shape) != 1 + len(axes):
        fitting = " or ".join(repr(name) for name in _NAMED if name.count(",") + 2 == len(shape))
        raise LutsmithError(f"each row has shape {shape[1:]}, which is not {','.join(axes)}; give axes {fitting}")


def usual_axes(shape: tuple[int, ...]) -> tuple[str, ...]:
    """The axes of an array's row when nobody has named them. Two or three make a picture."""
    if len(shape) == 3:
        return ("channel", "y", "x") if shape[0] == 1 else ("y", "x", "channel")
    return {1: ("column",), 2: ("y", "x")}.get(len(shape)) or tuple(f"axis {at}" for at in range(len(shape)))
