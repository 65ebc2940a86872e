"""The best emlearn forest or MLP that fits a Cortex-M0 flash budget, chosen on validation rows.

emlearn is set up to do its best:
- Features are scaled to fill uint8 or int16, and thresholds are made whole, so its truncation loses nothing.
- Forests use its inline code, in which the compiler folds splits that change no vote.
- Scaling, one-hot coding and the MLP's libm calls are not charged to it.
"""

import ctypes
import itertools
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import emlearn
import numpy as np
import pandas as pd
from emlearn.net import c_generate_net_loadable
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier

from lutsmith.targets.c.chips import CHIPS, linked_size
from lutsmith.targets.programs import run_program

np.seterr(all="warn", under="ignore")  # importing emlearn makes them all errors

CHIP = CHIPS["cortex-m0"]
# First guesses for the search. The winner is compiled, and resized until it fills the budget.
SPLIT_BYTES = {"uint8": 8, "int16": 12}
SOFT_FLOAT_BYTES = 2600
MLP_CODE_BYTES = 3600


@dataclass(frozen=True)
class Forest:
    kind: str
    trees: int
    dtype: str
    soft: bool  # leaves hold class shares, which emlearn adds up as floats

    def __str__(self):
        return f"{self.trees} {self.kind} trees, {self.dtype}{', soft votes' * self.soft}"

    def first_size(self, budget, columns, classes):
        """Leaves in each tree."""
        room = budget - 80 - 24 * self.trees - self.soft * (SOFT_FLOAT_BYTES + 40 * self.trees)
        return room // (self.trees * (SPLIT_BYTES[self.dtype] + self.soft * (4 + classes)))

    def fit(self, x, y, leaves):
        shared = {"n_estimators": self.trees, "max_leaf_nodes": max(2, leaves), "random_state": 0}
        if self.kind == "extra":
            forest = ExtraTreesClassifier(max_features=1.0, **shared)
        elif self.kind == "bagged":
            forest = RandomForestClassifier(max_features="sqrt", **shared)
        else:
            forest = RandomForestClassifier(max_features=0.5 if self.trees > 1 else 1.0, bootstrap=False, **shared)
        return forest.fit(x[self.dtype], y)

    def predict(self, forest, x):
        if self.soft:
            return forest.predict(x[self.dtype])
        votes = sum(np.eye(forest.n_classes_)[tree.predict(x[self.dtype]).astype(int)] for tree in forest)
        return forest.classes_[votes.argmax(axis=1)]

    def code(self, forest):
        for tree in forest:  # scikit-learn tests x <= t, and emlearn x < int(t)
            tree.tree_.threshold[:] = np.floor(tree.tree_.threshold) + 1
        converted = emlearn.convert(forest, method="inline", dtype=f"{self.dtype}_t", leaf_bits=8 * self.soft)
        return converted.save(name="peer", include_proba=False)


@dataclass(frozen=True)
class Mlp:
    alpha: float
    dtype = "float32"

    def __str__(self):
        return f"MLP, alpha {self.alpha}"

    def first_size(self, budget, columns, classes):
        """Hidden units."""
        return min(128, (budget - MLP_CODE_BYTES - 4 * classes) // (4 * (columns + 1 + classes)))

    def fit(self, x, y, hidden):
        epochs = int(np.clip(1_000_000 // len(y), 60, 400))
        network = MLPClassifier((hidden,), alpha=self.alpha, learning_rate_init=0.01, max_iter=epochs, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return network.fit(x[self.dtype], y)

    def predict(self, network, x):
        return network.predict(x[self.dtype])

    def code(self, network):
        """The default, loadable form. In emlearn 0.23 the inline form fails, and fixed point is a stub."""
        return c_generate_net_loadable(["relu", network.out_activation_], network.coefs_, network.intercepts_, "peer")


def features(train, test):
    """For both parts, the features in each of emlearn's types."""
    frames = [pd.DataFrame(rows) for rows in (train, test)]
    table = pd.get_dummies(pd.concat(frames), dtype=float).astype(float)
    numbers = table.fillna(table.iloc[: len(train)].median()).to_numpy()
    known = numbers[: len(train)]

    def spread(share, levels):
        low, high = np.quantile(known, [share, 1 - share], axis=0)
        high = np.where(high > low, high, np.maximum(known.max(axis=0), low + 1))
        return np.rint(np.clip((numbers - low) / (high - low), 0, 1) * levels)

    forms = {
        "uint8": spread(0.001, 254).astype(np.uint8),
        "int16": spread(0, 32766).astype(np.int16),
        "float32": ((numbers - known.mean(axis=0)) / np.maximum(known.std(axis=0), 1e-9)).astype(np.float32),
    }
    return taken(forms, slice(len(train))), taken(forms, slice(len(train), None))


def taken(x, rows):
    return {dtype: values[rows] for dtype, values in x.items()}


def best_within(budget, x, y, x_test, y_test):
    """The test accuracy, flash and description of the candidate that validates best."""
    shape = x["uint8"].shape[1], len(np.unique(y))
    folds = list(KFold(4, shuffle=True, random_state=0).split(y))[: 4 if len(y) < 2000 else 1]

    def size(candidate):
        return candidate.first_size(budget, *shape)

    def validated(candidate):
        scores = []
        for train, held in folds:
            fitted = candidate.fit(taken(x, train), y[train], size(candidate))
            scores.append(np.mean(candidate.predict(fitted, taken(x, held)) == y[held]))
        return np.mean(scores), candidate

    def best_of(candidates):
        tried = [validated(candidate) for candidate in candidates if size(candidate) >= 2]
        return sorted(tried, key=lambda pair: -pair[0])

    counts = [count for count in (1, 3, 5, 9, 15, 31) if count <= budget // 200]
    ranked = best_of(Forest(*pair, "uint8", False) for pair in itertools.product(("random", "bagged", "extra"), counts))
    first = ranked[0][1]
    others = [Forest(first.kind, first.trees, "int16", False), Forest(first.kind, first.trees, "uint8", True)]
    ranked = sorted(ranked + best_of([*others, Mlp(1e-4), Mlp(0.1)]), key=lambda pair: -pair[0])
    for _, candidate in ranked:
        if found := filled(candidate, size(candidate), budget, x, y):
            flash, fitted, code = found
            if isinstance(candidate, Mlp):
                answers = candidate.predict(fitted, x_test)
            else:
                answers = fitted.classes_[run_on_host(code, x_test[candidate.dtype])]
            return {"accuracy": np.mean(answers == y_test), "flash": flash, "model": str(candidate)}
    raise RuntimeError(f"no emlearn model fits {budget} bytes")


def filled(candidate, size, budget, x, y):
    """The largest version that fits, trained on all rows: its flash, itself and its C."""
    fitting, sizes_seen = [], set()
    for _ in range(5):
        fitted = candidate.fit(x, y, size)
        code = candidate.code(fitted)
        flash = m0_flash(code)
        if flash <= budget:
            fitting.append((flash, fitted, code))
            if flash > 0.95 * budget or flash in sizes_seen or isinstance(candidate, Mlp):
                break
        sizes_seen.add(flash)
        scaled = int(size * 0.985 * budget / flash)
        size = max(scaled, size + 1) if flash <= budget else max(1, min(scaled, size - 1))
    return max(fitting, key=lambda found: found[0], default=None)


def m0_flash(code):
    with TemporaryDirectory() as name:
        work = Path(name)
        (work / "peer.c").write_text(code)
        # Hosted, so that the compiler finds newlib's headers. Library calls stay unresolved, and cost nothing.
        flags = [flag for flag in CHIP.compiler() if flag != "-ffreestanding"]
        includes = ["-I", emlearn.includedir, "-isystem", "/usr/include/newlib"]
        run_program([*flags, *includes, "-c", "peer.c"], work, "compiling emlearn's code")
        return linked_size(CHIP, ["peer.o", "-Wl,--unresolved-symbols=ignore-all"], ["peer_predict"], work)[0]


def run_on_host(code, rows):
    with TemporaryDirectory() as name:
        (Path(name) / "peer.c").write_text(code)
        run_program(["cc", "-shared", "-fPIC", "peer.c", "-o", "peer.so"], Path(name), "compiling emlearn's code")
        library = ctypes.CDLL(f"{name}/peer.so")
        return np.array([library.peer_predict(row.ctypes, len(row)) for row in np.ascontiguousarray(rows)])
