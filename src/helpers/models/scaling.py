"""Scaling, learnt from the training period and shared by all sites."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from helpers.models.windows import Examples


def fences(values: np.ndarray | pd.DataFrame, width: float = 1.5) -> tuple[np.ndarray, np.ndarray]:
    """Each column's lowest and highest ordinary value: `width` interquartile ranges beyond the quartiles.

    Gaps are passed over, and a column with no values has NaN for both, so nothing lies outside them.
    """
    columns = pd.DataFrame(np.reshape(np.asarray(values), (len(values), math.prod(values.shape[1:]))))
    lower, upper = columns.quantile([0.25, 0.75]).to_numpy().reshape(2, *values.shape[1:])
    return lower - width * (upper - lower), upper + width * (upper - lower)


class Scaler:
    """A centre and a spread for each variable. A variable that training never saw, or saw constant, scales to 0.

    `warp`, such as a square root, comes before both learning and scaling.
    """

    def __init__(
        self,
        train: Examples,
        variables: Sequence[str],
        kind: Literal["min-max", "standard"],
        warp: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self.variables, self.warp = list(variables), warp
        self.centre, self.spread = np.zeros(len(variables)), np.zeros(len(variables))
        for position, name in enumerate(variables):
            values = warp(train.history(name).to_numpy())
            if len(values := values[np.isfinite(values)]):
                low, width = values.min(), np.ptp(values)
                centre, spread = {"min-max": (low, width), "standard": (values.mean(), values.std())}[kind]
                self.centre[position] = centre
                self.spread[position] = spread * (width > 0)  # rounding can give a constant an SD

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Scale an array whose last axis is the variables. What is still unknown becomes the centre."""
        scaled = (self.warp(values) - self.centre) / np.where(self.spread > 0, self.spread, np.inf)
        return np.nan_to_num(scaled).astype(np.float32)
