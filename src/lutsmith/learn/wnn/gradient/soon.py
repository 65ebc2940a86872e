"""SULEEN and ULEEN: networks of Soon filters and of Bloom filters (Soon Filter paper, sections 2 and 3)."""

from dataclasses import dataclass
from typing import Literal

from lutsmith.learn.wnn.gradient.estimator import FilterNetwork
from lutsmith.learn.wnn.gradient.trainer import Relaxation


class SoonClassifier(FilterNetwork):
    """SULEEN: hashed one-bit tables whose reads are summed, trained through a straight-through estimator.

    A parameter left at `None` sizes itself to the data. `model_.training.settings` has the values used.

    Parameters
    ----------
    bits : int, optional
        Thresholds on each numeric column: 24 for narrow data, down to 2 for wide data.
    thermometer : {"distributive", "gaussian", "linear", "ripple"}, optional
        Where the thresholds go. Distributive by default.
    tuple_size : int or list of int, optional
        The paper's n: bits that each table reads, up to 64. A list makes an ensemble, with one submodel for
        each item. Given this and no `table_size`, each submodel reads every bit exactly once.
    tables : int, optional
        The fewest tables in each submodel. Bits are read more than once where it takes that to have so many.
    entries : int or list of int, optional
        The paper's L: entries in each table, a power of two up to 65,536. A list gives one for each submodel.
    hashes : int, default=2
        The paper's K: reads of each table, up to 16.
    patch : int, optional
        For images: each table reads pixels from one square of this side. 0 scatters them over the whole image,
        as the papers do. By default it is 0 if `tuple_size` is given, and otherwise a third of the image.
    table_size : str or int, optional
        A budget such as "16KiB", or in bytes, that the tables never exceed. It sets their number: bits are
        read several times to fill it, and tables are pruned to meet it.
    prune : float, default=0
        The share of the trained tables to remove. If any are, a third of `epochs` is spent first on all of
        them. The least useful go, a bias is fitted, and the rest train for `epochs` more.
    ensemble : {"joint", "separate"}, default="joint"
        One loss on the submodels' summed scores, or ULEEN's loss for each submodel.
    dropout : float, default=0
        The chance of leaving out a table's vote for a class while training.
    shift : int, default=0
        Move each training image by up to this many pixels each way. `X` must have the images' shape.
    jitter : float, default=0
        For tables: add noise to each training row, this many times its distance from near rows of its class.
    epochs : int, optional
        Passes over the rows: 240 for up to 5,000 rows, and down to 3 for many more or for a large network.
    batch_size : int, default=32
    learning_rate : float, default=0.01
        Adam's first rate. It falls tenfold after each third of the epochs.
    sharpness : float, optional
        The training loss multiplies scores by this over the square root of a class's votes. Lower values
        regularise more. It is 1.35 for two classes and 2.15 for ten. `predict_proba` has a scale of its own,
        fitted to rows that the model had not yet seen.
    class_weight : "balanced" or dict, optional
        Rows are drawn in proportion to their class's weight.
    device : {"cpu", "cuda"}, default="cpu"
        Where the gradient steps run. "cuda" needs an NVIDIA GPU and the `gpu` extra.
    checkpoint : path, optional
        A folder in which a long fit saves its state. The same fit, run again, goes on from there.
    random_state : int, RandomState or None, default=0
        The same seed gives the same model, on any number of threads.
    n_jobs : int, optional
        Threads. All cores by default.
    verbose : bool, optional
        Show progress. By default a long fit does so on a terminal or in a notebook.

    Attributes
    ----------
    model_ : Model
        What to save and export.
    classes_ : ndarray
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if `X` had named columns.
    """

    method = "soon"

    def _relaxation(self) -> Relaxation:
        return "soon"


@dataclass(eq=False, repr=False, kw_only=True)
class UleenClassifier(FilterNetwork):
    """ULEEN: Bloom filters, which vote only if all their reads are set, trained by gradient descent.

    It has every parameter and attribute of `SoonClassifier`, and one more.

    Parameters
    ----------
    relaxation : {"min", "product"}, default="min"
        The stand-in for AND that gives the gradient. With "min" it reaches every read that equals the lowest,
        and with "product" a read only if all the others are set.
    """

    method = "uleen"

    relaxation: Literal["min", "product"] = "min"

    def _relaxation(self) -> Relaxation:
        return self.relaxation
