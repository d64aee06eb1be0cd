"""Scaling, learnt from the training period and shared by all sites."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from helpers.models.windows import Examples


class Scaler:
    """A centre and a spread for each variable. A variable that training never saw, or saw constant, scales to 0."""

    def __init__(
        self, train: Examples, variables: Sequence[str], kind: Literal["min-max", "standard", "robust"]
    ) -> None:
        self.variables = list(variables)
        self.centre, self.spread = np.zeros(len(variables)), np.zeros(len(variables))
        for position, name in enumerate(variables):
            values = train.history(name).to_numpy()
            if len(values := values[np.isfinite(values)]):
                low, lower, middle, upper, high = np.percentile(values, [0, 25, 50, 75, 100])
                self.centre[position], self.spread[position] = {
                    "min-max": (low, high - low),
                    "standard": (values.mean(), values.std()),
                    "robust": (middle, upper - lower or values.std()),
                }[kind]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Scale an array whose last axis is the variables. What is still unknown becomes the centre."""
        return np.nan_to_num((values - self.centre) / np.where(self.spread > 0, self.spread, np.inf)).astype(np.float32)
