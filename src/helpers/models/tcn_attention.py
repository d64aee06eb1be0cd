"""TCN-Attention: gated causal convolutions and attention pooling, for the next day. In PyTorch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from helpers.models.nai import HUBER, DailyNetwork
from helpers.models.torch_engine import TorchEngine
from helpers.models.training import Arrays, Recipe
from helpers.models.windows import Windows

KERNEL, DILATIONS = 3, (1, 2, 4, 8, 16, 1)  # assumed; they give the published receptive field of 65
WIDTH, DROPOUT, INPUT_DROPOUT = 32, 0.2, 0.3  # assumed
RECIPE = Recipe(3e-3, 64, 200, 20, "huber", weight_decay=0.01, decoupled_decay=True, clip=1.0, halve_after=5)


class GatedLayer(nn.Module):
    """residual + tanh(filter) × sigmoid(gate), both from a causal dilated convolution.

    Tensors are 1 × channel × day × window. With the batch last, a processor convolves many windows at once.
    """

    def __init__(self, channels: int, width: int, dilation: int) -> None:
        super().__init__()
        self.reach = (KERNEL - 1) * dilation
        self.convolution = nn.Conv2d(channels, 2 * width, (KERNEL, 1), dilation=(dilation, 1))
        self.residual = nn.Identity() if channels == width else nn.Conv2d(channels, width, 1)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, series: torch.Tensor) -> torch.Tensor:
        signal, gate = self.convolution(functional.pad(series, (0, 0, self.reach, 0))).sigmoid().chunk(2, dim=1)
        kept = self.dropout(torch.ones_like(gate[:, :, :1]))  # whole channels of a window
        gated = (2 * signal - 1) * gate  # 2 sigmoid(x) − 1 is tanh(x / 2), and much quicker
        return torch.addcmul(self.residual(series), gated, kept)


class TcnAttentionNet(nn.Module):
    """Six gated layers, a weighted mean over the days, and two dense layers."""

    def __init__(self, features: int, leads: int, width: int = WIDTH) -> None:
        super().__init__()
        self.dropout = nn.Dropout(INPUT_DROPOUT)
        self.layers = nn.Sequential(
            *(GatedLayer(width if n else features, width, step) for n, step in enumerate(DILATIONS))
        )
        self.score = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1, bias=False))
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, leads))
        for weight in (each for each in self.layers[0].parameters() if each.ndim > 1):
            nn.init.zeros_(weight)  # each feature must earn its weight

    def states(self, days: torch.Tensor) -> torch.Tensor:
        """From window × day × feature to window × day × channel."""
        days = days * self.dropout(torch.ones_like(days[:, :1]))  # whole features of a window
        return self.layers(days.permute(2, 1, 0).contiguous()[None])[0].permute(2, 1, 0).contiguous()

    def attention(self, states: torch.Tensor) -> torch.Tensor:
        return self.score(states).softmax(dim=1)

    def forward(self, days: torch.Tensor) -> torch.Tensor:
        states = self.states(days)
        return self.head((self.attention(states) * states).sum(dim=1)) / HUBER  # in units of Huber's threshold


@dataclass
class TcnAttention(DailyNetwork):
    """One network. The paper's model is the mean of seven seeds of each of the two variants."""

    name: str = "tcn-attention"
    recipe: Recipe = RECIPE

    window = 21

    def build(self, inputs: Arrays, windows: Windows) -> TorchEngine:
        return TorchEngine(lambda: TcnAttentionNet(inputs[0].shape[-1], windows.leads), self.recipe, self.seed)

    def attention(self, windows: Windows) -> np.ndarray:
        """The weight that the fitted network gives each day, oldest first: origin × site × day."""
        network = self.engine.module.eval()  # type: ignore[attr-defined]
        with torch.no_grad():
            weights = network.attention(network.states(torch.from_numpy(self._rows(*self.encode(windows)))))
        return weights.numpy().reshape(*windows.shape[:2], self.window)
