"""Made-up sensor logs, and whether a data set holds their readings."""

import io

import numpy as np
import pandas as pd
from scipy.io import savemat

from support.samples import saved

LABELS = ("calm", "rough")


def readings(label, take, steps=100):
    rng = np.random.default_rng([LABELS.index(label), take])
    return rng.normal([0, 0, 1], 0.05 if label == "calm" else 1, (steps, 3)).round(3)


def lines(values, form="{0},{1},{2}", start=0):
    """`form` takes the three readings, the line's number `n`, its milliseconds `ms`, and the time of day `clock`."""
    times = pd.Timestamp("2024-03-05 23:59:59") + pd.to_timedelta(20 * np.arange(start, start + len(values)), "ms")
    return "".join(
        form.format(
            *row, n=start + at, ms=20 * (start + at), clock=time.strftime("%H:%M:%S.%f")[:-3], iso=time.isoformat()
        )
        + "\n"
        for at, (row, time) in enumerate(zip(values.tolist(), times, strict=True))
    )


def folder(root, write, name="{label}/{take}.csv", takes=3):
    for label in LABELS:
        for take in range(takes):
            saved(root / name.format(label=label, take=take), write(readings(label, take)))
    return root


def is_clean(dataset, takes=3):
    found = [(take.label, take.readings) for take in dataset.recordings[0]]
    wanted = [(label, readings(label, take)) for label in LABELS for take in range(takes)]
    return len(found) == len(wanted) and all(
        a == b and np.array_equal(x, y) for (a, x), (b, y) in zip(found, wanted, strict=True)
    )


def as_mat(**arrays):
    savemat(content := io.BytesIO(), arrays)
    return content.getvalue()


BOOT = "ets Jul 29 2019 12:21:46\nrst:0x1 (POWERON_RESET),boot:0x13\nload:0x3fff0030,len:1184,a:1\n\nIMU ready\n"


XYZ, UNNAMED = ("x", "y", "z"), None
