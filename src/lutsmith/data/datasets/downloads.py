"""Where the named data sets come from, and the folder that keeps them."""

import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lutsmith.errors import LutsmithError

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/"
FOLDERS = {
    "mnist": "https://storage.googleapis.com/cvdf-datasets/mnist/",
    "fashion-mnist": "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    "cifar10": "https://www.cs.toronto.edu/~kriz/",
    "ecoli": _UCI + "ecoli/",
    "iris": _UCI + "iris/",
    "letter": _UCI + "letter-recognition/",
    "satimage": _UCI + "statlog/satimage/",
    "shuttle": _UCI + "statlog/shuttle/",
    "vehicle": _UCI + "statlog/vehicle/",
    "vowel": _UCI + "undocumented/connectionist-bench/vowel/",
    "wine": _UCI + "wine/",
    "kws": "http://download.tensorflow.org/data/",
    "toyadmos": "https://zenodo.org/record/3678171/files/",
    "vww": "https://www.silabs.com/public/files/github/machine_learning/benchmarks/datasets/",
}
SHA256 = {
    "mnist": {
        "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    },
    "fashion-mnist": {
        "train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    },
    "cifar10": {"cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    "iris": {"iris.data": "6f608b71a7317216319b4d27b4d9bc84e6abd734eda7872b71a458569e2656c0"},
    "kws": {
        "speech_commands_v0.02.tar.gz": "af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58",
        "speech_commands_test_set_v0.02.tar.gz": ("cc2a00c1147c2254e9be3fa0f779d8c17421dc349b86366567a8edfa9acd51df"),
    },
}


def cache_folder() -> Path:
    if chosen := os.environ.get("LUTSMITH_CACHE"):
        return Path(chosen).expanduser()
    import pooch

    return pooch.os_cache("lutsmith")


def fetch(name: str, file: str) -> Path:
    """A data set's file, downloaded unless it is in the cache. One put there by hand is taken as it is."""
    path = cache_folder() / name / file
    if path.is_file():
        return path
    import pooch
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    mirror = os.environ.get("LUTSMITH_MIRROR")
    url = f"{mirror.rstrip('/')}/{name}/{file}" if mirror else FOLDERS[name] + file
    print(f"Downloading {url}", file=sys.stderr)
    pooch.get_logger().setLevel("WARNING")
    remedy = f"try again, or put the file at {path} by hand"
    headers = {"User-Agent": f"lutsmith/{version('lutsmith')}"}  # some hosts refuse a library's own
    columns = (*Progress.get_default_columns(), DownloadColumn())
    try:
        with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
            downloader = pooch.HTTPDownloader(_Bar(progress, file), chunk_size=1 << 16, timeout=30, headers=headers)
            pooch.retrieve(url, SHA256.get(name, {}).get(file), file, path.parent, downloader=downloader)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
        raise LutsmithError(f"cannot download {url} ({cause}); {remedy}") from None
    except ValueError:
        raise LutsmithError(f"the download of {url} has the wrong checksum and was discarded; {remedy}") from None
    return path


class _Bar:
    """A Rich bar with the methods that pooch calls."""

    total = 0

    def __init__(self, progress: Any, title: str) -> None:
        self.progress, self.task = progress, progress.add_task(title, total=None)

    def update(self, count: int) -> None:
        self.progress.update(self.task, advance=count, total=self.total or None)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.stop_task(self.task)
