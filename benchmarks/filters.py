"""Training time of SULEEN and ULEEN beside two PyTorch loops, with 5 bits, n=16, L=256, K=2 and batches of 32.

    python benchmarks/filters.py [DATA] [--accuracy] [--device cuda]

Lutsmith's time is a whole `fit` of 10 epochs, encoding included, divided by 10: the median of three. PyTorch is given
the bits, and is timed on some hundreds of batches, since each costs it the same. The usual formulation hashes each
batch and gathers from `[classes, tables, entries]`. The lean one has its addresses computed beforehand and reads whole
rows of classes. Both take the same steps, so `--accuracy` trains the lean one to the end. On a GPU, the lean loop is
also timed as a CUDA graph, and lutsmith also on the CPU.
"""

import argparse
import copy
import resource
import timeit
from functools import partial

import numpy as np

from lutsmith import SoonClassifier, UleenClassifier
from lutsmith.data import load_dataset
from lutsmith.jit.threads import thread_count

SHAPE = {"tuple_size": 16, "entries": 256, "hashes": 2}
BITS, EPOCHS, BATCH, RATE = 5, 10, 32, 0.01
TIMED_BATCHES, WARM_BATCHES = 300, 20


def timed(function, *arguments, runs=3):
    """The median seconds of some calls."""
    return np.median(timeit.repeat(lambda: function(*arguments), number=1, repeat=runs))


def fit_lutsmith(kind, dropout, dataset, device, jobs):
    train, test = dataset.train, dataset.test
    estimator = kind(**SHAPE, bits=BITS, dropout=dropout, epochs=EPOCHS, device=device, n_jobs=jobs)
    estimator.fit(train.rows[:500], train.labels[:500])
    seconds = timed(estimator.fit, train.rows, train.labels) / EPOCHS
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
        """Seconds an epoch of each loop, and then the accuracy if it is wanted."""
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

        first_latents = lean.latents.data.clone()
        seconds = [
            self.seconds(usual, lambda batch: usual(self.bits[batch]), scale),
            self.seconds(lean, lean_votes, scale, fused=True),
        ]
        if self.device == "cuda":
            seconds.append(self.seconds(lean, lean_votes, scale, fused=True, graphed=True))
        if not to_the_end:
            return *seconds, None
        lean.latents.data = first_latents
        optimiser = torch.optim.Adam(lean.parameters(), RATE, fused=True)
        for epoch in range(EPOCHS):
            optimiser.param_groups[0]["lr"] = RATE * 0.1 ** (3 * epoch // EPOCHS)
            for batch in torch.randperm(len(self.bits), device=self.device).split(BATCH):
                self.step(lean, lean_votes, scale, optimiser, batch)
        usual.latents.data = lean.latents.data.view(tables, entries, classes).permute(2, 0, 1).contiguous()
        winners = torch.cat([usual.eval()(bits).argmax(dim=1) for bits in self.test_bits.split(500)])
        return *seconds, np.mean(self.classes[winners.cpu()] == self.test_labels)

    def seconds(self, layer, votes, scale, fused=None, graphed=False):
        import torch

        optimiser = torch.optim.Adam(layer.parameters(), RATE, fused=fused, capturable=graphed)
        batches = torch.randint(len(self.bits), (WARM_BATCHES + TIMED_BATCHES, BATCH), device=self.device)
        step = partial(self.step, layer, votes, scale, optimiser)
        if graphed:
            step = as_graph(step, batches[0].clone())

        def steps(some):
            for batch in some:
                step(batch)
            layer.latents[0].sum().item()  # waits for a GPU

        steps(batches[:WARM_BATCHES])
        return timed(steps, batches[WARM_BATCHES:]) / TIMED_BATCHES * len(self.bits) / BATCH

    def step(self, layer, votes, scale, optimiser, batch):
        import torch

        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scale * votes(batch), self.targets[batch]).backward()
        optimiser.step()
        layer.clamp_()


def as_graph(step, held_batch):
    """`step`, recorded once and then replayed without Python between its kernels."""
    import torch

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step(held_batch)  # Adam's state must exist before the recording
    with torch.cuda.graph(graph, stream=stream):
        step(held_batch)

    def replay(batch):
        held_batch.copy_(batch)
        graph.replay()

    return replay


def print_row(*cells, heads=False):
    print(f"| {' | '.join(map(str, cells))} |" + ("\n" + "|---" * len(cells) + "|") * heads, flush=True)


def compare(dataset, device, jobs=None, to_the_end=False):
    devices, ours = dict.fromkeys([device, "cpu"]), {}
    for name, kind, relaxation in (("SULEEN", SoonClassifier, "soon"), ("ULEEN", UleenClassifier, "min")):
        for dropout in (0.0, 0.3):
            ours[name, relaxation, dropout] = [fit_lutsmith(kind, dropout, dataset, each, jobs) for each in devices]
    if device == "cpu":
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"Peak memory before PyTorch is imported: {peak} MiB\n")
    import torch

    torch.set_num_threads(thread_count(jobs))
    loops = TorchLoops(dataset.train, dataset.test, device)
    rivals = ["PyTorch", "Lean PyTorch", *["Lean, as a CUDA graph", "lutsmith on the CPU"] * (device == "cuda")]
    accuracies = ["Accuracy", *["The CPU's"] * (device == "cuda"), "PyTorch's"]
    print_row("Model", "Dropout", "lutsmith, s an epoch", *rivals, *accuracies, heads=True)
    for (name, relaxation, dropout), fits in ours.items():
        (seconds, *on_cpu), scores, (sharpness, *_) = zip(*fits, strict=True)
        *theirs, their_score = loops.compare(relaxation, dropout, sharpness, to_the_end)
        times = [f"{other:.3g} ({other / seconds:.1f}x)" for other in (*theirs, *on_cpu)]
        shown = [f"{score:.2%}" if score else "not run" for score in (*scores, their_score)]
        print_row(name, dropout, f"{seconds:.3f}", *times, *shown)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", default="mnist")
    parser.add_argument("--accuracy", action="store_true", help="train PyTorch's lean loop for all the epochs")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--jobs", type=int, help="threads for both sides")
    arguments = parser.parse_args()
    compare(load_dataset(arguments.data), arguments.device, arguments.jobs, arguments.accuracy)


if __name__ == "__main__":
    main()
