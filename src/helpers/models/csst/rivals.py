"""The eight baselines of the CSST-AQP paper, which gives their sizes. They have its model's windows and recipe."""

import time
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVR
from torch import nn

from helpers.kernels import eemd, emd
from helpers.models.base import Model
from helpers.models.csst.inputs import SlidingWindows
from helpers.models.learners import Learner
from helpers.models.tcn_attention import DILATIONS, GatedLayer
from helpers.models.torch_engine import TorchEngine
from helpers.models.training import Arrays
from helpers.models.windows import Examples, Windows

MODES = [f"mode {number + 1}" for number in range(9)]  # the paper's hybrids have nine times a plain model's parameters
PAIRS = 20  # assumed: the draws of noise that complementary EEMD adds and subtracts


class Lstm(nn.Module):
    def __init__(self, channels: int, units: int, leads: int) -> None:
        super().__init__()
        self.lstm, self.output = nn.LSTM(channels, units, batch_first=True), nn.Linear(units, leads)

    def forward(self, series: torch.Tensor) -> torch.Tensor:  # window × hour × channel
        return self.output(self.lstm(series)[1][0][0])


class Tcn(nn.Module):
    def __init__(self, channels: int, units: int, leads: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(GatedLayer(units if n else channels, units, d) for n, d in enumerate(DILATIONS)))
        self.output = nn.Linear(units, leads)

    def forward(self, series: torch.Tensor) -> torch.Tensor:
        return self.output(self.layers(series.permute(2, 1, 0).contiguous()[None])[0, :, -1].T)


class Summed(nn.ModuleList):
    """A network for each component of the target, which also reads the other variables. Their forecasts add up."""

    def forward(self, components: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
        forecasts = [network(torch.cat([own, others], dim=2)) for network, own in zip(self, components.split(1, dim=2))]
        return torch.stack(forecasts).sum(dim=0)


@dataclass
class Rival(SlidingWindows):
    """An LSTM or a TCN, on the target's window or on the modes of that window.

    With `modes="record"` it reads `MODES` from the record. Modes of a whole series hold later values, so that form is
    for the `as-published` protocol alone.
    """

    name: str = "csst/lstm"
    network: type[Lstm] | type[Tcn] = Lstm
    units: int = 48
    modes: Literal["none", "emd", "ceemd", "record"] = "none"

    per_site = True
    decomposing_seconds = 0.0

    def suggest(self, trial: Any) -> "Rival":
        """This model with the settings of an Optuna trial."""
        rate, decay = trial.suggest_float("rate", 1e-3, 3e-2, log=True), trial.suggest_float("L2", 1e-5, 1e-2, log=True)
        recipe = replace(self.recipe, rate=rate, weight_decay=decay)
        return replace(self, units=trial.suggest_int("units", 32, 96, step=16), recipe=recipe)

    def _components(self, windows: Windows, target: np.ndarray) -> np.ndarray:
        """They sum to the scaled `target`: origin × site × hour × component."""
        if self.modes == "none":
            return target[..., None]
        if self.modes == "record":
            modes = np.nan_to_num(windows.past(self.window, MODES))
            modes[..., -1] -= self.scale.centre[0]
            return modes / (self.scale.spread[0] or 1)
        signals, start = target.reshape(-1, self.window), time.process_time()
        if self.modes == "emd":
            modes = emd(signals, len(MODES), strict=False, threads=1)
        else:
            modes = eemd(signals, len(MODES), PAIRS, complementary=True, strict=False, threads=1)
        self.decomposing_seconds += time.process_time() - start
        return modes.swapaxes(1, 2).reshape(*target.shape, -1)

    def encode(self, windows: Windows) -> Arrays:
        series = self.series(windows)
        return self._components(windows, series[..., 0]).astype(np.float32), series[..., 1:]

    def flat(self, windows: Windows) -> np.ndarray:
        """The target's whole window, and the newest value and the mean of each other variable's."""
        series = self.series(windows)
        return np.concatenate([series[..., 0], series[:, :, -1, 1:], series[..., 1:-2].mean(axis=2)], axis=-1)

    def build(self, inputs: Arrays, windows: Windows) -> TorchEngine:
        count, sizes = inputs[0].shape[-1], (1 + inputs[1].shape[-1], self.units, windows.leads)
        return TorchEngine(lambda: Summed(self.network(*sizes) for _ in range(count)), self.recipe, self.seed)

    def fit(self, train: Examples, validation: Examples) -> None:
        """Also notes how many of its seconds went on `decomposing`, before forecasts add to them."""
        super().fit(train, validation)
        self.decomposing = self.decomposing_seconds


def rivals(evolved: Rival) -> list[Model]:
    """In the paper's order, from its best to its worst. `evolved` is the LSTM that a genetic search chose."""
    forest = RandomForestRegressor(50, max_features=0.2, max_samples=0.15)
    return [
        replace(evolved, name="csst/ea-lstm"),
        Rival("csst/cemd-lstm", modes="ceemd"),
        Rival("csst/emd-tcn", network=Tcn, units=16, modes="emd"),
        Rival("csst/emd-lstm", modes="emd"),
        Rival("csst/tcn", network=Tcn, units=16),
        Rival("csst/lstm"),
        Learner("csst/rf", forest, Rival(), {"min_samples_leaf": [10, 30]}),
        Learner("csst/svm", SVR(), Rival(), {"C": [0.1, 0.3, 1, 3], "gamma": [0.003, 0.01, 0.03]}),
    ]
