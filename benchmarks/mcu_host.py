"""One row at a time on this machine: the exported C against LightGBM of equal accuracy.

    python benchmarks/prediction.py --lightgbm trees.txt
    python benchmarks/mcu_host.py model.lut trees.txt mnist

Both are called from one C program on one thread, LightGBM through its fast single-row interface. It gets the
fewest rounds that reach the model's test accuracy, or its most accurate number of rounds if none does.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np

import lutsmith
from lutsmith.data import load_dataset
from lutsmith.lower.mcu.layout import input_type
from lutsmith.runtime.convert import to_codes
from lutsmith.targets.programs import run_program

DRIVER = """
#include <stdio.h>
#include <time.h>
#include "model.h"

int LGBM_BoosterCreateFromModelfile(const char *, int *, void **);
int LGBM_BoosterPredictForMatSingleRowFastInit(void *, int, int, int, int, int32_t, const char *, void **);
int LGBM_BoosterPredictForMatSingleRowFast(void *, const void *, int64_t *, double *);
enum { FLOAT32 = 0, RAW_SCORE = 1 };

static model_input_t codes[ROWS][MODEL_INPUTS];
static float floats[ROWS][MODEL_INPUTS];
static int32_t truth[ROWS];
static void *fast;

static int ours(int row) { return model_predict(codes[row]); }

static int theirs(int row)
{
    double scores[MODEL_CLASSES];
    int64_t count;
    int best = 0;
    LGBM_BoosterPredictForMatSingleRowFast(fast, floats[row], &count, scores);
    for (int c = 1; c < MODEL_CLASSES; c++)
        if (scores[c] > scores[best]) best = c;
    return best;
}

static void measure(int (*predict)(int))
{
    int right = 0;
    clock_t start = clock();
    for (int row = 0; row < ROWS; row++) right += predict(row) == truth[row];
    printf("%f %f\\n", (double)right / ROWS, 1e6 * (clock() - start) / CLOCKS_PER_SEC / ROWS);
}

int main(void)
{
    void *booster;
    int rounds;
    FILE *rows = fopen("rows.bin", "rb");
    if (!fread(codes, sizeof codes, 1, rows) || !fread(floats, sizeof floats, 1, rows)) return 1;
    if (!fread(truth, sizeof truth, 1, rows)) return 1;
    if (LGBM_BoosterCreateFromModelfile("peer.txt", &rounds, &booster)) return 1;
    LGBM_BoosterPredictForMatSingleRowFastInit(
        booster, RAW_SCORE, 0, -1, FLOAT32, MODEL_INPUTS, "num_threads=1", &fast);
    for (int repeat = 0; repeat < 3; repeat++) {
        measure(ours);
        measure(theirs);
    }
    return 0;
}
"""


def numbered(model, part):
    positions = {label: position for position, label in enumerate(model.labels)}
    return to_codes(model.inputs, part.rows), np.array([positions[label] for label in part.labels], np.int32)


def rounds_for(accuracy, booster, floats, truth):
    scores, accuracies = 0, []
    for start in range(booster.current_iteration()):
        scores = scores + booster.predict(floats, start_iteration=start, num_iteration=1, raw_score=True)
        accuracies.append(np.mean(scores.argmax(axis=1) == truth))
        if accuracies[-1] >= accuracy:
            break
    return 1 + int(np.argmax(accuracies))


def main(arguments):
    model, dataset = lutsmith.load(arguments.model), load_dataset(arguments.data)
    codes, truth = numbered(model, dataset.test)
    floats, booster = codes.astype(np.float32), lightgbm.Booster(model_file=arguments.trees)
    rounds = rounds_for(np.mean(model.winners(dataset.test.rows) == truth), booster, floats, truth)
    library = next(Path(lightgbm.__file__).parent.rglob("lib_lightgbm.*"))
    with TemporaryDirectory() as name:
        work = lutsmith.export(model, name).folder
        booster.save_model(work / "peer.txt", num_iteration=rounds)
        (work / "rows.bin").write_bytes(
            codes.astype(input_type(model.network)).tobytes() + floats.tobytes() + truth.tobytes()
        )
        (work / "driver.c").write_text(DRIVER)
        build = ["cc", "-O2", f"-DROWS={len(truth)}", "driver.c", "model.c", library, f"-Wl,-rpath,{library.parent}"]
        run_program([*build, "-o", "driver"], work, "compiling the driver")
        printed = run_program([work / "driver"], work, "the driver")
    ours, theirs = np.loadtxt(printed.splitlines()[-6:]).reshape(3, 2, 2).min(axis=0)
    print("| | Accuracy | µs a row | Ratio |\n|---|---|---|---|")
    for side, (accuracy, time) in {
        f"Exported C, {model.network.table_count:,} tables": ours,
        f"LightGBM, {rounds * len(model.labels):,} trees": theirs,
    }.items():
        print(f"| {side} | {accuracy:.2%} | {time:.1f} | {time / ours[1]:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("trees", help="a LightGBM model that reads the same integer columns")
    parser.add_argument("data", help="data with a test part")
    main(parser.parse_args())
