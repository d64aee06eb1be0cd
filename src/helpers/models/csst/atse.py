"""ATSE-Net (Sections 2.1 and 3.4): four blocks of gated convolutions, thresholding and pooling, then attention."""

import torch
from torch import nn

from helpers.models.csst.lstf import Causal, mix

BLOCKS, HEADS = 4, 4  # the heads are assumed
SOFTNESS = 0.25  # assumed: the width of the threshold's step, in spreads


class Gated(nn.Module):
    """A gated linear unit with a residual link. With an `adjacency`, it reads the mean of a site's neighbours."""

    def __init__(self, channels: int, width: int, kernel: int = 1, adjacency: torch.Tensor | None = None) -> None:
        super().__init__()
        self.signal, self.gate = Causal(channels, width, kernel), Causal(channels, width, kernel)
        self.residual = nn.Identity() if channels == width else Causal(channels, width)
        self.adjacency = None if adjacency is None else nn.Buffer(adjacency)

    def forward(self, series: torch.Tensor) -> torch.Tensor:
        read = self.signal.pad(series if self.adjacency is None else mix(self.adjacency, series))
        return torch.addcmul(self.residual(series), self.signal.convolve(read), self.gate.convolve(read).sigmoid())


def ste(channels: int, neurons: int, kernel: int, adjacency: torch.Tensor) -> nn.Sequential:
    """The spatiotemporal encoder: temporal, spatial and temporal gated convolutions, twice, then a dense layer."""
    layers = []
    for width in (channels, neurons):
        spatial = Gated(neurons, neurons, adjacency=adjacency)
        layers += [Gated(width, neurons, kernel), spatial, Gated(neurons, neurons, kernel)]
    return nn.Sequential(*layers, Causal(neurons, channels))


class ThresholdFilter(nn.Module):
    """Eqs. 18 to 21, along the hours of each channel. The step is a sigmoid, so that α and β can be learnt."""

    def __init__(self, alpha: float, beta: float) -> None:
        super().__init__()
        self.alpha, self.beta = nn.Parameter(torch.tensor(float(alpha))), nn.Parameter(torch.tensor(float(beta)))

    def forward(self, signal: torch.Tensor) -> torch.Tensor:
        above = signal - self.alpha * signal.mean(dim=2, keepdim=True)
        sharpness = ((above * above).mean(dim=2, keepdim=True) + 1e-6).rsqrt() / SOFTNESS
        return signal * (above * sharpness - self.beta / SOFTNESS).sigmoid()


class Attention(nn.Module):
    """Multi-head self-attention with a residual link, over window × position × channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = nn.MultiheadAttention(channels, HEADS, batch_first=True)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens + self.heads(tokens, tokens, tokens, need_weights=False)[0]


class AtseNet(nn.Module):
    """From X₁ to X₃, which is window × feature. Each block halves the hours."""

    def __init__(
        self, window: int, channels: int, neurons: int, kernel: int, alpha: float, beta: float, adjacency: torch.Tensor
    ) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(ste(channels, neurons, kernel, adjacency), ThresholdFilter(alpha, beta))
            for _ in range(BLOCKS)
        )
        self.attention, self.features = Attention(channels), channels * window // 2**BLOCKS

    def forward(self, x_1: torch.Tensor) -> torch.Tensor:
        series = x_1
        for number, block in enumerate(self.blocks, 1):
            series = block(series).unflatten(2, (-1, 2)).mean(dim=3)
            if number > 1:
                series = series + x_1[:, :, 2**number - 1 :: 2**number]  # the last hour of each pooled span
        return self.attention(series.flatten(0, 1)).flatten(1)
