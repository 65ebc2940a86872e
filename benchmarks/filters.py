"""Training time of SULEEN and ULEEN beside two PyTorch loops, with 5 bits, n=16, L=256, K=2 and batches of 32.

    python benchmarks/filters.py [DATA] [--accuracy] [--device cuda]

Lutsmith's time is a whole `fit` of 10 epochs, encoding included, divided by 10. PyTorch is given the bits, and is
timed on some hundreds of batches, since each costs it the same. The usual formulation hashes each batch and
gathers from `[classes, tables, entries]`. The lean one has its addresses computed beforehand and reads whole rows
of classes. Both take the same steps, so `--accuracy` trains the lean one to the end.
"""

import argparse
import copy
import resource
import time

import numpy as np

from lutsmith import SoonClassifier, UleenClassifier
from lutsmith.data import load_dataset
from lutsmith.kernels.threads import thread_count

SHAPE = {"tuple_size": 16, "entries": 256, "hashes": 2}
BITS, EPOCHS, BATCH, RATE = 5, 10, 32, 0.01
TIMED_BATCHES, WARM_BATCHES = 300, 20


def fit_lutsmith(kind, dropout, train, test, arguments):
    estimator = kind(**SHAPE, bits=BITS, dropout=dropout, epochs=EPOCHS, device=arguments.device, n_jobs=arguments.jobs)
    estimator.fit(train.rows[:500], train.labels[:500])
    start = time.perf_counter()
    estimator.fit(train.rows, train.labels)
    seconds = (time.perf_counter() - start) / EPOCHS
    return seconds, estimator.score(test.rows, test.labels), estimator.model_.training.settings["sharpness"]


class TorchLoops:
    def __init__(self, train, test, device):
        import torch

        from lutsmith.torch import Thermometer

        thermometer = Thermometer(train.rows, BITS)
        self.device, self.classes = device, np.unique(train.labels)
        self.bits, self.test_bits = (
            torch.cat([thermometer(rows) for rows in torch.tensor(part.rows).split(500)]).to(device)
            for part in (train, test)
        )
        self.targets, self.test_labels = torch.tensor(self.classes.searchsorted(train.labels)).to(device), test.labels

    def compare(self, relaxation, dropout, sharpness, to_the_end):
        """Seconds an epoch of the usual loop and of the lean one, and the accuracy if it is wanted."""
        import torch

        from lutsmith.torch import Filters

        torch.manual_seed(0)
        usual = Filters(self.bits.shape[1], len(self.classes), **SHAPE, relaxation=relaxation, dropout=dropout)
        usual.to(self.device).latents.data *= 0.1  # as lutsmith starts
        classes, tables, entries = usual.latents.shape
        scale = sharpness / (tables * (SHAPE["hashes"] if relaxation == "soon" else 1)) ** 0.5
        lean = copy.deepcopy(usual)
        lean.latents.data = usual.latents.data.permute(1, 2, 0).reshape(-1, classes).contiguous()
        addresses = torch.cat([usual.addresses(bits) for bits in self.bits.split(500)])
        addresses += entries * torch.arange(tables, device=self.device)[:, None]

        def lean_votes(batch):
            reads = lean.latents.index_select(0, addresses[batch].ravel()).view(len(batch), tables, -1, classes)
            return lean.dropout(lean.combine(reads, dim=2)).sum(dim=1)

        seconds = self.seconds(usual, lambda batch: usual(self.bits[batch]), scale, fused=False)
        first_latents = lean.latents.data.clone()
        lean_seconds = self.seconds(lean, lean_votes, scale, fused=True)
        if not to_the_end:
            return seconds, lean_seconds, None
        lean.latents.data = first_latents
        optimiser = torch.optim.Adam(lean.parameters(), RATE, fused=True)
        for epoch in range(EPOCHS):
            optimiser.param_groups[0]["lr"] = RATE * 0.1 ** (3 * epoch // EPOCHS)
            self.steps(lean, lean_votes, scale, optimiser, torch.randperm(len(self.bits)).split(BATCH))
        usual.latents.data = lean.latents.data.view(tables, entries, classes).permute(2, 0, 1).contiguous()
        winners = torch.cat([usual.eval()(bits).argmax(dim=1) for bits in self.test_bits.split(500)])
        return seconds, lean_seconds, np.mean(self.classes[winners.cpu()] == self.test_labels)

    def seconds(self, layer, votes, scale, fused):
        import torch

        optimiser = torch.optim.Adam(layer.parameters(), RATE, fused=fused or None)
        batches = torch.randint(len(self.bits), (WARM_BATCHES + TIMED_BATCHES, BATCH), device=self.device)
        self.steps(layer, votes, scale, optimiser, batches[:WARM_BATCHES])
        start = time.perf_counter()
        self.steps(layer, votes, scale, optimiser, batches[WARM_BATCHES:])
        return (time.perf_counter() - start) / TIMED_BATCHES * len(self.bits) / BATCH

    def steps(self, layer, votes, scale, optimiser, batches):
        import torch

        for batch in batches:
            loss = torch.nn.functional.cross_entropy(scale * votes(batch), self.targets[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            layer.clamp_()
        loss.item()  # waits for a GPU


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", default="mnist")
    parser.add_argument("--accuracy", action="store_true", help="train PyTorch's lean loop for all the epochs")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--jobs", type=int, help="threads for both sides")
    arguments = parser.parse_args()
    dataset = load_dataset(arguments.data)
    ours = {
        (name, relaxation, dropout): fit_lutsmith(kind, dropout, dataset.train, dataset.test, arguments)
        for name, kind, relaxation in (("SULEEN", SoonClassifier, "soon"), ("ULEEN", UleenClassifier, "min"))
        for dropout in (0.0, 0.3)
    }
    print(f"Peak memory before PyTorch is imported: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB\n")
    import torch

    torch.set_num_threads(thread_count(arguments.jobs))
    loops = TorchLoops(dataset.train, dataset.test, arguments.device)
    print(
        "| Model | Dropout | lutsmith, s an epoch | PyTorch | Lean PyTorch | Accuracy | PyTorch's |\n"
        + "|---" * 7
        + "|"
    )
    for (name, relaxation, dropout), (seconds, accuracy, sharpness) in ours.items():
        *theirs, their_accuracy = loops.compare(relaxation, dropout, sharpness, arguments.accuracy)
        times = " | ".join(f"{slower:.1f} ({slower / seconds:.0f}x)" for slower in theirs)
        scores = f"{accuracy:.2%} | {'' if their_accuracy is None else f'{their_accuracy:.2%}'}"
        print(f"| {name} | {dropout} | {seconds:.3f} | {times} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
