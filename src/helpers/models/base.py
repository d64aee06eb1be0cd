"""What a model is: something that fits on examples and predicts from windows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from helpers.models.windows import Examples, Windows


@dataclass(frozen=True)
class Budget:
    """How much work one fit may do. These are counts, so a rerun gives the same result."""

    epochs: int  # at most; a paper's own limit applies if it is lower
    windows: int  # site-windows in one epoch
    rows: int  # training rows for trees and linear models
    kernel_rows: int  # training rows for a support vector machine, whose cost is quadratic
    trees: int  # at most
    trials: int = 1  # settings that a search may try


class Quantiles(NamedTuple):
    """A forecast with its 80% interval. Each array is origin × site × lead × variable."""

    forecast: np.ndarray
    q10: np.ndarray
    q90: np.ndarray


class Model:
    """Subclass this, give it a `name`, and write `predict`, and `fit` if it learns.

    A job copies the model and sets `seed` and `budget` before it calls `fit`.
    """

    name: str = ""
    inputs: str = "not stated"  # what it sees, in words, for the report
    steps: tuple[str, ...] = ("hour", "day")  # of the tasks that it can do
    uses_hours: bool = False  # whether it reads hourly values on a daily task, where the study has them
    joint: bool = False  # whether one fit forecasts all targets, rather than one fit for each
    seed: int
    budget: Budget

    def fit(self, train: Examples, validation: Examples) -> None:
        """Learn from `train`, and choose settings on `validation`. `train + validation` is both."""

    def predict(self, windows: Windows) -> np.ndarray | Quantiles:
        """Forecasts of shape `windows.shape`: origin × site × lead × variable."""
        raise NotImplementedError
