"""Learned wiring against LightGBM and an int8 MLP on MNIST: time to 98%, and prediction from raw pixels.

    python benchmarks/prediction.py [--lightgbm saved.txt]

Every side gets all cores. Each peer trains until it reaches 98% on held-out training rows, or stops improving.
"""

import argparse
import time
import timeit
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

from lutsmith import LUTClassifier
from lutsmith.data import load_dataset
from lutsmith.jit.threads import core_count, for_each

GOAL, HELD, COPIES = 0.98, 10_000, 40


def seconds(call, repeats=5):
    call()
    return min(timeit.repeat(call, number=1, repeat=repeats))


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def train_lightgbm(x, y, held_x, held_y):
    """Set up for speed: few bins, a high rate, and a fifth of the pixels for each tree."""
    settings = {"objective": "multiclass", "num_class": 10, "metric": "multi_error", "verbose": -1, "seed": 0}
    settings |= {"learning_rate": 0.2, "num_leaves": 31, "max_bin": 15, "feature_fraction": 0.2, "lambda_l2": 0.1}
    settings |= {"min_sum_hessian_in_leaf": 0.01, "force_col_wise": True}

    def stop_at_goal(state):
        if state.evaluation_result_list[0][2] <= 1 - GOAL:
            raise lightgbm.callback.EarlyStopException(state.iteration, state.evaluation_result_list)

    rows = lightgbm.Dataset(x, y)
    callbacks = [stop_at_goal, lightgbm.early_stopping(60, verbose=False)]
    return lightgbm.train(settings, rows, 600, [rows.create_valid(held_x, held_y)], callbacks=callbacks)


class Mlp(torch.nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(784, hidden), torch.nn.ReLU(), torch.nn.Dropout(0.1), torch.nn.Linear(hidden, 10)
        )

    def forward(self, pixels):
        return self.layers(pixels.float() / 255)


def train_mlp(x, y, held_x, held_y):
    """The narrowest that reaches the goal. It sees shifted digits, as learned wiring does."""
    torch.manual_seed(0)
    images, labels, epochs, size = torch.from_numpy(x).view(-1, 28, 28), torch.from_numpy(y), 20, 250
    for hidden in (48, 64, 96, 128, 256):
        mlp = Mlp(hidden)
        optimiser = torch.optim.AdamW(mlp.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=epochs * len(x) // size)
        for _ in range(epochs):
            for batch in torch.randperm(len(x)).view(-1, size):
                shifted = images[batch].roll(torch.randint(-1, 2, (2,)).tolist(), (1, 2)).flatten(1)
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(mlp(shifted), labels[batch]).backward()
                optimiser.step()
                schedule.step()
        if np.mean(mlp.eval()(torch.from_numpy(held_x)).argmax(1).numpy() == held_y) >= GOAL:
            break
    return mlp


def int8_predictor(mlp):
    """Pixels go straight into the first integer product, which is the quickest graph that ONNX Runtime can be given."""

    first, last = (layer for layer in mlp.layers if isinstance(layer, torch.nn.Linear))
    weights = first.weight.detach().numpy().T / 255
    step = np.abs(weights).max(axis=0) / 63  # seven bits, since pairs of products saturate on AVX2
    constants = {"w1": np.rint(weights / step).astype(np.int8), "step": step.astype(np.float32)}
    constants |= {"b1": first.bias.detach().numpy(), "b2": last.bias.detach().numpy()}
    constants |= {"w2": last.weight.detach().numpy().T}
    steps = [
        ("MatMulInteger", ["pixels", "w1"], {}),
        ("Cast", ["0"], {"to": TensorProto.FLOAT}),
        ("Mul", ["1", "step"], {}),
        ("Add", ["2", "b1"], {}),
        ("Relu", ["3"], {}),
        ("Gemm", ["4", "w2", "b2"], {}),
        ("ArgMax", ["5"], {"axis": 1, "keepdims": 0}),
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [str(at)], **options) for at, (kind, inputs, options) in enumerate(steps)],
        "mlp",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [None, 784])],
        [helper.make_tensor_value_info("6", TensorProto.INT64, [None])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.checker.check_model(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = core_count()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    batch = 2048  # keeps the hidden layer in the cache
    return lambda rows: np.concatenate(
        [session.run(None, {"pixels": rows[at : at + batch]})[0] for at in range(0, len(rows), batch)]
    )


def read_once(rows):
    parts = np.array_split(rows.reshape(-1).view(np.uint64), core_count())
    for_each(lambda part: np.bitwise_or.reduce(parts[part]), len(parts), core_count())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lightgbm", type=Path, help="also save the LightGBM model here")
    saved = parser.parse_args().lightgbm
    data = load_dataset("mnist")
    order = np.random.default_rng(0).permutation(len(data.train))
    images, y = data.train.rows[order], data.train.labels[order]
    x, test_x, test_y = images.reshape(len(y), -1), data.test.rows.reshape(len(data.test), -1), data.test.labels
    split = x[HELD:], y[HELD:], x[:HELD], y[:HELD]

    LUTClassifier(table_size=64, effort=0.1).fit(images[:500], y[:500])  # loads the kernels
    for size in ("2KiB", "3KiB", "4KiB", "6KiB", "8KiB"):
        ours, our_fit = timed(lambda size=size: LUTClassifier(table_size=size, effort=0.3).fit(images[HELD:], y[HELD:]))
        if ours.score(images[:HELD], y[:HELD]) >= GOAL:
            break
    booster, booster_fit = timed(lambda: train_lightgbm(*split))
    if saved:
        booster.save_model(saved)
    mlp = train_mlp(*split)
    print(f"time to {GOAL:.0%}: {our_fit:.1f} s at {size}; LightGBM {booster_fit:.1f} s, {booster_fit / our_fit:.1f}x")

    many = np.tile(test_x, (COPIES, 1))  # ten times the largest cache
    sides = {
        f"lutsmith, {ours.model_.network.table_count} tables": (ours.model_.predict, many),
        f"LightGBM, {booster.num_trees()} trees": (
            lambda rows: booster.predict(rows, raw_score=True).argmax(1),
            test_x,
        ),
        f"int8 MLP, {mlp.layers[0].out_features} hidden": (int8_predictor(mlp), many),
    }
    our_time = seconds(lambda: ours.model_.predict(many)) / len(many)
    for name, (predict, rows) in sides.items():
        each = seconds(lambda predict=predict, rows=rows: predict(rows), 3) / len(rows)
        alone = seconds(lambda predict=predict: [predict(test_x[at : at + 1]) for at in range(1000)], 3) * 1e3
        held, test = np.mean(predict(x[:HELD]) == y[:HELD]), np.mean(predict(test_x) == test_y)
        print(
            f"{name}: held out {held:.2%}, test {test:.2%}, "
            f"{1e-6 / each:.3g} million rows/s ({each / our_time:.1f}x our time), one row {alone:.1f} us"
        )
    reading = seconds(lambda: read_once(many)) / len(many)
    print(f"reading the pixels once: {1e-6 / reading:.3g} million rows/s; predict takes {our_time / reading:.1f}x that")


if __name__ == "__main__":
    main()
