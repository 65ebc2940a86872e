"""Test the CUDA kernels on this machine's GPU, and time them on MNIST against PyTorch and against the CPU.

    python benchmarks/gpu.py [tests] [filters] [wiring] [descent]

filters: SULEEN and ULEEN, as `filters.py --device cuda`.
wiring: the default learner on each device.
descent: the default learner has no PyTorch form, so it races a network of as many bytes of six-input tables whose
wires and entries PyTorch learns by gradient descent. Both learn from 50,000 digits. The other 10,000 say how much
`effort` matches PyTorch's accuracy.
"""

import argparse
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import filters
import torch
from filters import print_row, timed

from lutsmith import LUTClassifier, LutsmithError
from lutsmith.data import load_dataset
from lutsmith.jit.threads import thread_count
from lutsmith.learn.base.device import check_device
from lutsmith.torch.baselines import _shifted
from lutsmith.torch.quantised import straight_through

SIZES, RACE_SIZE, RACE_ROWS, EFFORTS = ("12KiB", "64KiB"), 12 * 1024, 50_000, (0.1, 0.3, 1.0)
# PyTorch's settings are not tuned. Tune them on the held-out digits before quoting a lead over it.
EPOCHS, BATCH, RATE, WIRE_RATE, SCALE, SHIFT = (4, 16, 64), 256, 0.01, 0.01, 0.2, 1
LEVELS, CLASSES = (64, 128, 192), 10


class TorchTables(torch.nn.Module):
    """One layer of six-input tables on thresholded pixels. Each votes for one class.

    A pin reads the bit that it rates highest. Its gradient is the difference between the two entries it chooses from.
    """

    def __init__(self, pixels, tables):
        super().__init__()
        self.ratings = torch.nn.Parameter(torch.rand(tables * 6, pixels * len(LEVELS)))
        self.latents = torch.nn.Parameter(torch.rand(tables * 64) * 0.2 - 0.1)
        self.levels, self.digits = torch.tensor(LEVELS)[:, None], 1 << torch.arange(6)
        self.starts = 64 * torch.arange(tables)

    def forward(self, images):
        bits = (images.flatten(1)[:, None] >= self.levels).flatten(1)
        pins = bits[:, self.ratings.argmax(dim=1)].view(len(bits), -1, 6)
        places = self.starts + (pins * self.digits).sum(dim=2)
        reads = self.latents.index_select(0, places.ravel()).view_as(places)
        outputs = (reads > 0).float()
        if self.training:
            flips = self.latents.detach()[places[..., None] ^ self.digits] - reads.detach()[..., None]
            ratings = ((2.0 * bits - 1) @ self.ratings.T).view_as(pins)
            outputs = straight_through(reads + (ratings * torch.where(pins, -flips, flips)).sum(dim=2), outputs)
        return outputs.view(len(bits), CLASSES, -1).sum(dim=2)


def fit_torch_tables(images, labels, epochs):
    torch.manual_seed(0)
    network = TorchTables(images[0].numel(), RACE_SIZE // 8 // CLASSES * CLASSES)
    groups = [{"params": [network.latents]}, {"params": [network.ratings], "lr": WIRE_RATE}]
    optimiser = torch.optim.Adam(groups, RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * -(-len(images) // BATCH))
    for _ in range(epochs):
        moved = _shifted(images, SHIFT)
        for batch in torch.randperm(len(images)).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(SCALE * network(moved[batch]), labels[batch]).backward()
            optimiser.step()
            schedule.step()
            network.latents.data.clamp_(-1, 1)
    torch.cuda.synchronize()
    return network.eval()


def race_torch(parts):
    """Epochs, seconds, and accuracy on each of the parts after the first. The data is on the GPU beforehand."""
    torch.set_float32_matmul_precision("high")
    results = []
    with torch.device("cuda"):
        (images, labels), *others = [(torch.tensor(rows), torch.tensor(labels).long()) for rows, labels in parts]
        fit_torch_tables(images[:2000], labels[:2000], 1)
        for epochs in EPOCHS:
            start = time.perf_counter()
            network = fit_torch_tables(images, labels, epochs)
            seconds = time.perf_counter() - start
            scores = [(network(rows).argmax(dim=1) == wanted).double().mean().item() for rows, wanted in others]
            results.append((epochs, seconds, *scores))
    return results


def fit_lut(rows, labels, runs=3, **settings):
    """The estimator, the seconds of a whole fit, and those of a fit with its settings already chosen."""
    estimator = LUTClassifier(**settings)
    return estimator, timed(estimator.fit, rows, labels, runs=1), timed(estimator.refit, rows, labels, runs=runs)


def warm_up(dataset):
    """Compile or load the kernels."""
    for device in ("cuda", "cpu"):
        LUTClassifier(table_size="2KiB", effort=0.1, device=device).fit(dataset.train.rows, dataset.train.labels)


def wiring(dataset):
    train, test = dataset.train, dataset.test
    warm_up(dataset)
    print_row("Table size", "Device", "fit, s", "refit, s", "Accuracy", heads=True)
    for size in SIZES:
        for device, runs in (("cuda", 3), ("cpu", 1)):
            estimator, whole, final = fit_lut(train.rows, train.labels, runs, table_size=size, device=device)
            print_row(size, device, f"{whole:.2f}", f"{final:.2f}", f"{estimator.score(test.rows, test.labels):.2%}")


def descent(dataset):
    train, test = dataset.train, dataset.test
    seen, held = ((train.rows[some], train.labels[some]) for some in (slice(RACE_ROWS), slice(RACE_ROWS, None)))
    theirs, ours = race_torch([seen, held, (test.rows, test.labels)]), []
    warm_up(dataset)
    print_row("Training", "Seconds", "Held out", "Test", "Matched by", "Against refit", "Against fit", heads=True)
    for effort in EFFORTS:
        estimator, whole, final = fit_lut(*seen, table_size=RACE_SIZE, effort=effort, device="cuda")
        ours.append((estimator.score(*held), effort, final, whole))
        scores = f"{ours[-1][0]:.2%}", f"{estimator.score(test.rows, test.labels):.2%}"
        print_row(f"lutsmith, effort {effort}", f"{final:.2f} (fit {whole:.2f})", *scores, "", "", "")
        if ours[-1][0] >= max(score for _, _, score, _ in theirs):
            break
    for epochs, seconds, held_score, test_score in theirs:
        match = next((each for each in ours if each[0] >= held_score), None)
        leads = [f"effort {match[1]}", *(f"{seconds / own:.1f}x" for own in match[2:])] if match else ["none", "", ""]
        print_row(f"PyTorch, {epochs} epochs", f"{seconds:.1f}", f"{held_score:.2%}", f"{test_score:.2%}", *leads)


def main():
    timings = {"filters": lambda dataset: filters.compare(dataset, "cuda"), "wiring": wiring, "descent": descent}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=["tests", *timings], help="all of them by default")
    parts = parser.parse_args().parts or ["tests", *timings]
    try:
        check_device("cuda")
    except LutsmithError as error:
        sys.exit(f"Nothing was run: {error}")
    if not torch.cuda.is_available():
        sys.exit("Nothing was run: this build of PyTorch cannot use the GPU")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numba-cuda", "numpy", "torch"))
    print(
        f"{torch.cuda.get_device_name()}, {thread_count(None)} cores, Python {platform.python_version()}, {libraries}"
    )
    tests = [sys.executable, "-m", "pytest", "-q", "-n", str(max(1, thread_count(None) // 2)), "tests/gpu"]
    if "tests" in parts and subprocess.run(tests, cwd=Path(__file__).parents[1]).returncode:
        sys.exit("The tests failed, so nothing was timed")
    for part in filter(timings.__contains__, parts):
        print()
        timings[part](load_dataset("mnist"))


if __name__ == "__main__":
    main()
