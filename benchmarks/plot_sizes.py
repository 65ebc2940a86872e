"""Draw docs/accuracy-against-size.svg from the MNIST rows of docs/results.md, so that the two cannot disagree."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import NullFormatter, ScalarFormatter

DOCS = Path(__file__).parents[1] / "docs"
page = (DOCS / "results.md").read_text("utf-8")
ours = [
    tuple(map(float, row)) for row in re.findall(r"^\| MNIST \| (\d+) KiB \| ([\d.]+)% \| ([\d.]+) KiB", page, re.M)
]
quoted = re.findall(r"^\| ([\w ,]+) \| ([\d.]+) KiB \| ([\d.]+)% \|$", page, re.M)

plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "lutsmith", "font.size": 10}
figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
tables, accuracies, flash = zip(*ours, strict=True)
axes.plot(tables, accuracies, "o-", color="#0b62a4", label="lutsmith, tables")
axes.plot(flash, accuracies, "o:", color="#0b62a4", markerfacecolor="white", label="lutsmith, all of the C")
axes.plot([float(row[1]) for row in quoted], [float(row[2]) for row in quoted], "s", color="#666", label="published")
for name, size, accuracy in quoted:
    offset = {"BNN": (0, 7), "DeepShift": (-32, -3), "ULEEN": (-8, 7)}.get(name, (0, 7))
    axes.annotate(name, (float(size), float(accuracy)), offset, textcoords="offset points", ha="center", color="#444")
axes.set(xscale="log", xlabel="KiB", ylabel="MNIST test accuracy, %", xlim=(3, 640), xticks=[4, 16, 64, 256])
axes.xaxis.set_major_formatter(ScalarFormatter())
axes.xaxis.set_minor_formatter(NullFormatter())
axes.spines[["top", "right"]].set_visible(False)
axes.grid(alpha=0.25)
axes.legend(frameon=False, loc="upper right")
figure.savefig(DOCS / "accuracy-against-size.svg", metadata={"Date": None})
