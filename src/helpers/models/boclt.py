"""BO-CNN-LSTM-Transformer, and the plainer networks that its paper compares it with."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import nn

from helpers.data.variables import POLLUTANTS
from helpers.kernels.geography import nearest
from helpers.kernels.moran import local_moran
from helpers.models.boclt_cleaning import limits
from helpers.models.features import positions, root
from helpers.models.scaling import Scaler
from helpers.models.torch_engine import TorchEngine
from helpers.models.training import Arrays, Network, Recipe
from helpers.models.windows import Examples, Windows

PUBLISHED = Recipe(rate=1e-3, batch=32, epochs=100, patience=10, loss="mae")  # the rate is assumed, until it is tuned
NEIGHBOURS = 5  # assumed
THRESHOLD = 0.3
WIDTH = 128
INDEX = "LMI"  # a record of one site can bring its index along, as a variable of this name


def window(leads: int) -> int:
    """Seven days predict the next, and nine predict several."""
    return 7 if leads == 1 else 9


def bridge(values: np.ndarray) -> np.ndarray:
    """Fill gaps along the last axis: by a line between the values on either side, or else with the nearest."""
    size, known = values.shape[-1], ~np.isnan(values)
    steps = np.arange(size)
    before = np.maximum.accumulate(np.where(known, steps, -1), axis=-1)
    after = np.minimum.accumulate(np.where(known, steps, size)[..., ::-1], axis=-1)[..., ::-1]
    before, after = np.where(before < 0, after, before), np.where(after == size, before, after)
    first, last = (np.take_along_axis(values, ends.clip(0, size - 1), axis=-1) for ends in (before, after))
    return first + (last - first) * (steps - before) / np.maximum(after - before, 1)


def moran_index(values: np.ndarray, coordinates: np.ndarray, threshold: float = THRESHOLD) -> np.ndarray:
    """Local Moran's I of (..., sites), and 0 where it is weak or undefined, as it is for a site with no position."""
    located, index = np.isfinite(coordinates).all(axis=1), np.zeros(values.shape)
    if k := min(NEIGHBOURS, max(int(located.sum()) - 1, 0) // 2):
        neighbours = nearest(coordinates[located], k)
        index[..., located] = local_moran(values[..., located], neighbours, permutations=0, threads=1).statistic
    return np.where(np.abs(index) >= threshold, index, 0)


def convolution(features: int) -> nn.Module:
    return nn.Sequential(nn.Conv1d(features, 64, 5, padding="same"), nn.ReLU(), nn.MaxPool1d(2, ceil_mode=True))


class BocltNet(nn.Module):
    """Convolution, two LSTM channels side by side, a Transformer encoder, and a gate."""

    def __init__(self, model: "Boclt", features: int, leads: int) -> None:
        super().__init__()
        self.cnn, features = (convolution(features), 64) if model.cnn else (nn.Identity(), features)
        self.main = nn.LSTM(features, 64, model.layers, batch_first=True, dropout=model.dropout, bidirectional=True)
        self.auxiliary = nn.LSTM(features, 32, 3, batch_first=True, dropout=model.dropout)
        self.join = nn.Linear(2 * 64 + 32, WIDTH)
        self.positions = nn.Buffer(torch.from_numpy(positions(window(leads), WIDTH)))
        layers = [nn.TransformerEncoderLayer(WIDTH, 4, 256, dropout=0, batch_first=True) for _ in range(2)]
        self.encoder = nn.Sequential(*layers)
        self.gate, self.output = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, leads)

    def forward(self, days: torch.Tensor) -> torch.Tensor:
        steps = self.cnn(days.mT).mT
        steps = self.join(torch.cat([self.main(steps)[0], self.auxiliary(steps)[0]], dim=-1))
        steps = self.encoder(steps + self.positions[: steps.shape[1]])
        steps = steps * self.gate(steps).sigmoid()
        return self.output(steps.mean(dim=1) + steps[:, -1])


class PlainNet(nn.Module):
    """The paper's baselines: an LSTM, with or without the convolution before it."""

    def __init__(self, model: "Boclt", features: int, leads: int) -> None:
        super().__init__()
        self.cnn, features = (convolution(features), 64) if model.cnn else (nn.Identity(), features)
        self.lstm = nn.LSTM(features, 64, model.layers, batch_first=True, dropout=model.dropout)
        self.output = nn.Linear(64, leads)

    def forward(self, days: torch.Tensor) -> torch.Tensor:
        return self.output(self.lstm(self.cnn(days.mT).mT)[0][:, -1])


@dataclass
class Boclt(Network):
    """The paper's model, or one of its baselines: one network for all sites, which reads one site at a time.

    `blank` says which outliers leave a window: those that an ordinary day has `followed`, `all` of them, or `none`.
    """

    name: str = "bo-cnn-lstm-transformer"
    cnn: bool = True
    transformer: bool = True
    moran: bool = True
    blank: Literal["followed", "all", "none"] = "followed"
    layers: int = 2
    dropout: float = 0.2
    recipe: Recipe = PUBLISHED

    inputs = "7 or 9 days of the site's pollutants; the target's local Moran's I"
    steps = ("day",)
    per_site = True

    def prepare(self, train: Examples) -> None:
        self.variables = [name for name in train.variables() if name in (*POLLUTANTS, train.target)]
        self.low, self.high = np.stack([limits(train.history(name)) for name in self.variables], axis=-1)[..., None]
        self.scale_days = Scaler(train, self.variables, "standard", root)
        self.scale = Scaler(train, train.targets, "standard")
        self.index_size = float(np.sqrt(np.mean(self.index(train.sample(365)) ** 2))) or 1.0

    def cleaned(self, windows: Windows) -> np.ndarray:
        """Each window without its outliers and gaps, by the training limits: origin × site × day × variable."""
        days, held = (windows.past(window(windows.leads), self.variables, filled=f).mT for f in (False, True))
        outliers = (self.blank != "none") & ((days < self.low) | (days > self.high))
        if self.blank == "followed":
            outliers &= np.logical_or.accumulate((~outliers & ~np.isnan(days))[..., ::-1], axis=-1)[..., ::-1]
        days = bridge(np.where(outliers, np.nan, days))
        return np.where(np.isnan(days), held, days).mT

    def index(self, windows: Windows) -> np.ndarray:
        """The target's local Moran's I on each day of a window: origin × site × day × 1."""
        if INDEX in windows.variables():
            return windows.past(window(windows.leads), [INDEX])
        days = windows.past(window(windows.leads), filled=False)[..., 0]
        return moran_index(days.mT, windows.coordinates).mT[..., None]

    def encode(self, windows: Windows) -> Arrays:
        days = self.scale_days(self.cleaned(windows))
        return (np.concatenate([days, self.index(windows) / self.index_size], axis=-1) if self.moran else days,)

    def reference(self, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        return self.scale.centre, self.scale.spread

    def build(self, inputs: Arrays, windows: Windows) -> TorchEngine:
        net = BocltNet if self.transformer else PlainNet
        return TorchEngine(lambda: net(self, inputs[0].shape[-1], windows.leads), self.recipe, self.seed)
