"""The six baselines of the MSFRPM paper, which gives only their names. They have its model's inputs and recipe."""

from dataclasses import dataclass

import torch
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVR
from torch import nn
from torch.nn import functional
from xgboost import XGBRegressor

from helpers.models.base import Model
from helpers.models.learners import Learner
from helpers.models.msfrpm import UNITS, Msfrpm, level_lstm

CELLS = 16  # of the ConvLSTM


class RivalNet(nn.Module):
    """`own` turns each site's history into features. A dense layer joins them to the other variables and sites."""

    def __init__(self, own: nn.Module, features: int, network: int, others: int, leads: int) -> None:
        super().__init__()
        self.own, self.join = own, nn.Linear(features, 64)
        self.others, self.network, self.output = nn.Linear(others, 64), nn.Linear(network, 64), nn.Linear(64, leads)
        with torch.no_grad():  # the start that MSFRPM has: from the site's own history
            self.others.weight.mul_(0.1)
            self.network.weight.mul_(0.1)

    def forward(self, history: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
        joined = self.join(self.own(history)) + self.others(others) + self.network(history.flatten(1))[:, None]
        return self.output(joined.relu())


class SiteLstm(nn.Module):
    def __init__(self, spread: float) -> None:
        super().__init__()
        self.lstm = level_lstm(spread)

    def forward(self, history: torch.Tensor) -> torch.Tensor:
        return self.lstm(history.reshape(-1, history.shape[-1], 1))[1][0].view(*history.shape[:2], -1)


class ConvLstm(nn.Module):
    """An LSTM whose gates are convolutions of width 3 along the sites, written as products with stacked neighbours."""

    def __init__(self, spread: float) -> None:
        super().__init__()
        self.from_input, self.from_state = nn.Linear(3, 4 * CELLS), nn.Linear(3 * CELLS, 4 * CELLS, bias=False)
        with torch.no_grad():  # as in `level_lstm`
            self.from_input.weight[:, 1] /= 4 * spread
            self.from_input.bias[:CELLS] -= 1

    @staticmethod
    def _neighbours(values: torch.Tensor) -> torch.Tensor:
        padded = functional.pad(values, (0, 0, 1, 1))
        return torch.cat([padded[..., :-2, :], values, padded[..., 2:, :]], dim=-1)

    def forward(self, history: torch.Tensor) -> torch.Tensor:
        state = cell = history.new_zeros(*history.shape[:2], CELLS)
        for driven in self.from_input(self._neighbours(history.permute(2, 0, 1)[..., None])):
            gates = (driven + self.from_state(self._neighbours(state))).sigmoid()
            forget, admit, emit, new = gates.chunk(4, dim=-1)
            cell = forget * cell + admit * (2 * new - 1)  # 2σ(x) − 1 is tanh(x / 2)
            state = emit * cell.tanh()
        return state


@dataclass
class Rival(Msfrpm):
    """The BPNN, the LSTM or the ConvLSTM, as its name ends."""

    name: str = "msfrpm/convlstm"

    def module(self, sites: int, others: int, leads: int) -> nn.Module:
        own, features = {
            "bpnn": (nn.Sequential(nn.Linear(self.window, 64), nn.ReLU()), 64),
            "lstm": (SiteLstm(self.spread), UNITS),
            "convlstm": (ConvLstm(self.spread), CELLS),
        }[self.name.removeprefix("msfrpm/")]
        return RivalNet(own, features, sites * self.window, others, leads)


def rivals() -> list[Model]:
    """In the paper's order, from its best to its worst."""
    forest = RandomForestRegressor(100, min_samples_leaf=5, max_features=0.3, max_samples=0.3)
    boosted = XGBRegressor(n_estimators=300, learning_rate=0.05, max_depth=6, max_bin=128, n_jobs=1)
    return [
        Rival("msfrpm/convlstm"),
        Learner("msfrpm/rf", forest, Msfrpm()),
        Rival("msfrpm/bpnn"),
        Rival("msfrpm/lstm"),
        Learner("msfrpm/xgboost", boosted, Msfrpm()),
        Learner("msfrpm/svm", SVR(C=10, epsilon=0.05, gamma=0.02), Msfrpm()),
    ]
