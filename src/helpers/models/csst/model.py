"""The whole of CSST-AQP (Sections 3.1 and 4.1): the three sub-networks, their fusion and the combined loss."""

import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from helpers.data.variables import AIR
from helpers.models.csst.atse import BLOCKS, AtseNet, Attention
from helpers.models.csst.cssp import CsspNet
from helpers.models.csst.graph import FlowGraph
from helpers.models.csst.inputs import WIND, SlidingWindows
from helpers.models.csst.lstf import Causal, LstfNet
from helpers.models.torch_engine import TorchEngine
from helpers.models.training import Arrays
from helpers.models.windows import Examples, Windows

PARTS = ("lstf", "cssp", "atse")
SQUARED, VARIATION, SMOOTHNESS = 0.8, 0.2, 1e-3  # the weights in the loss; the last is assumed
TOKENS, TOKEN = 3, 12  # assumed: the fused features, as the last attention reads them

W = TypeVar("W", bound=Windows)


class CsstNet(nn.Module):
    """LSTF-Net feeds both branches. Their features pass through a dense layer and attention to every output at once."""

    def __init__(self, model: "CsstAqp", variables: int, outputs: int) -> None:
        super().__init__()
        window, kernels, graph = model.window, model.kernels, model.graph
        self.lstf = LstfNet(graph, variables, kernels, model.dilation) if "lstf" in model.parts else None
        self.plain = Causal(variables, kernels) if self.lstf is None else nn.Identity()
        cssp = CsspNet(window)
        atse = AtseNet(window, kernels, model.neurons, model.kernel, model.alpha, model.beta, graph.adjacency)
        branches = {name: part for name, part in {"cssp": cssp, "atse": atse}.items() if name in model.parts}
        self.branches = nn.ModuleDict(branches)
        features = cssp.features * ("cssp" in branches) + atse.features * ("atse" in branches)
        self.fusion = nn.Sequential(nn.Dropout(model.dropout), nn.Linear(features, TOKENS * TOKEN))
        self.attention, self.regression = Attention(TOKEN), nn.Linear(TOKENS * TOKEN, outputs)

    def embed(self, series: torch.Tensor, wind: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """What the regression layer reads, as origin × site × feature, and the smoothness penalty."""
        x_1, roughness = self.lstf(series, wind) if self.lstf else (self.plain(series), series.new_zeros(()))
        x_4 = self.fusion(torch.cat([branch(x_1) for branch in self.branches.values()], dim=1))
        return self.attention(x_4.view(-1, TOKENS, TOKEN)).view(*series.shape[:2], -1), roughness

    def forward(self, series: torch.Tensor, wind: torch.Tensor) -> torch.Tensor:
        features, roughness = self.embed(series, wind)
        self.penalties = [roughness] if self.training else []
        return self.regression(features)


class CombinedLoss(TorchEngine):
    """Eq. 22, with the variation taken from lead to lead, plus Eq. 15."""

    def loss(self, output: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        variation = output.diff(dim=2).abs().mean() if output.shape[2] > 1 else 0
        roughness = self.module.penalties.pop()  # type: ignore[operator, union-attr]
        return SQUARED * super().loss(output, truth) + VARIATION * variation + SMOOTHNESS * roughness


@dataclass
class CsstAqp(SlidingWindows):
    """The paper's model, with its base settings. It learns every pollutant at once, whichever it is asked for."""

    name: str = "csst-aqp"
    kernels: int = 32
    dilation: int = 2
    dropout: float = 0.2
    xi: float = 0.6
    alpha: float = 0.6
    beta: float = 1.2
    neurons: int = 16  # of the STE; assumed
    kernel: int = 2  # of the STE; assumed
    parts: tuple[str, ...] = PARTS
    use_wind: bool = True

    inputs = "64 hours of the pollutants, temperature, humidity and wind, at all sites"
    joint = True

    def __post_init__(self) -> None:
        if self.window < 1 or self.window % 2**BLOCKS:
            raise ValueError(f"the window is halved {BLOCKS} times, so it must be a multiple of {2**BLOCKS} hours")
        if not set(self.parts) <= set(PARTS) or not set(self.parts) - {"lstf"}:
            raise ValueError(f"parts must be among {', '.join(PARTS)} and include a branch, not {self.parts}")

    def suggest(self, trial: Any) -> "CsstAqp":
        """This model with what APO-SO searches: the STE's size, and where the threshold starts."""
        sizes = {"neurons": trial.suggest_int("neurons", 8, 32, step=4), "kernel": trial.suggest_int("kernel", 2, 5)}
        return replace(
            self, alpha=trial.suggest_float("alpha", 0, 1.2), beta=trial.suggest_float("beta", 0, 2), **sizes
        )

    def prepare(self, train: Examples) -> None:
        super().prepare(train)
        self.graph = FlowGraph(train.coordinates, train.history(train.targets[0]).corr().to_numpy(), self.xi)
        self.windy = self.use_wind and set(WIND) <= set(self.scale.variables) and np.isfinite(train.coordinates).all()
        self.usual_speed = float(np.sqrt(2 * np.mean(self._wind(train, 1) ** 2))) if self.windy else 1.0

    def _wind(self, windows: Windows, hours: int) -> np.ndarray:
        return np.nan_to_num(windows.past(hours, WIND if self.windy else []))

    def encode(self, windows: Windows) -> Arrays:
        return self.series(windows), (self._wind(windows, self.window) / (self.usual_speed or 1)).astype(np.float32)

    def build(self, inputs: Arrays, windows: Windows) -> TorchEngine:
        sizes = inputs[0].shape[-1], windows.leads * len(self.outputs)
        return CombinedLoss(lambda: CsstNet(self, *sizes), self.recipe, self.seed)

    def _widened(self, windows: W) -> W:
        wide = copy.copy(windows)
        wide.targets = self.outputs
        return wide

    def fit(self, train: Examples, validation: Examples) -> None:
        self.outputs = tuple(name for name in self.variables(train) if name in train.targets or name in AIR)
        super().fit(self._widened(train), self._widened(validation))

    def predict(self, windows: Windows) -> np.ndarray:
        return super().predict(self._widened(windows))[..., [self.outputs.index(name) for name in windows.targets]]
