"""CSSP-Net (Section 3.3): eight convolutions over the images of a window.

The full-size layers take most of the model's time, so they are computed in another order, with the same results:

- A processor convolves 16 channels as quickly as 4. So a 2 × 2 block of pixels is held as one pixel of 16 channels.
- A Gramian field has rank 2. So the first layer convolves its two factors, and the field itself is never drawn.
"""

import torch
from torch import nn
from torch.nn import functional

from helpers.models.csst.images import SCALES, gramian_factors, haar_transform

SERIES, FINE, COARSE, LAST = 6, 4, 16, 4  # assumed: the channels imaged, at full size, down-sampled, and flattened
LEAK = 0.1  # assumed, as is the normalising: without them, the published rate leaves the branch's output constant
AT_ONCE = 128  # windows, whose images then fit in the processor's cache


def activate(values: torch.Tensor) -> torch.Tensor:
    return functional.leaky_relu_(values, LEAK)


def for_blocks(layer: nn.Conv2d) -> tuple[torch.Tensor, torch.Tensor]:
    """A 3 × 3 layer's weight and bias as a 4 × 4 one's of stride 2, with outputs for each of a block's 4 pixels."""
    placed = [functional.pad(layer.weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)]
    return torch.cat(placed), layer.get_parameter("bias").repeat(4)


def reading_blocks(weight: torch.Tensor) -> torch.Tensor:
    """A kernel of even size, for an input in blocks, whose channels run by row, by column, then by plain channel."""
    return weight.unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).permute(0, 3, 5, 1, 2, 4).flatten(1, 3)


def from_series(layer: nn.Conv2d, series: torch.Tensor) -> torch.Tensor:
    """An unpadded 3 × 3 layer over the images of window × series × hour, to blocks."""
    (weight, bias), (rows, columns) = for_blocks(layer), gramian_factors(series)
    rows = functional.pad(rows, (0, 2)).unfold(3, 3, 1).permute(0, 3, 1, 2, 4).flatten(2)
    columns = torch.einsum("osyx,wsrhx->wsryho", layer.weight, columns.unfold(3, 3, 1)).flatten(4).flatten(1, 3)
    field = torch.baddbmm(layer.get_parameter("bias").repeat(series.shape[2] - 2), rows, columns)
    field = field.unflatten(2, (-1, 2 * FINE)).unflatten(1, (-1, 2)).transpose(2, 3)
    wavelets = functional.pad(haar_transform(series), (0, 0, 2, 0)).contiguous(memory_format=torch.channels_last)
    below = functional.conv2d(wavelets, weight, bias, stride=2).permute(0, 2, 3, 1).unflatten(3, (2, -1))
    (top, last), (first, rest) = field.split([field.shape[1] - 1, 1], 1), below.split([1, below.shape[1] - 1], 1)
    seam = last + first - bias.view(2, -1)  # the row of blocks that reads both images
    return torch.cat([top, seam, rest], dim=1).flatten(3).permute(0, 3, 1, 2)


def on_blocks(layer: nn.Conv2d, blocks: torch.Tensor) -> torch.Tensor:
    """A 3 × 3 layer with a padding of 0 or 2, from blocks to blocks."""
    weight, bias = for_blocks(layer)
    return functional.conv2d(blocks, reading_blocks(weight), bias, padding=int(layer.padding[0]) // 2)


def from_blocks(layer: nn.Conv2d, blocks: torch.Tensor) -> torch.Tensor:
    """A 5 × 5 layer with a stride of 4 and a padding of 2, from blocks to pixels."""
    weight = reading_blocks(functional.pad(layer.weight, (0, 1, 0, 1)))
    return functional.conv2d(blocks, weight, layer.bias, stride=2, padding=1)


class CsspNet(nn.Module):
    """From X₁ to X₂, which is window × feature. Each image is a Gramian field with the wavelet transform below it."""

    def __init__(self, window: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(SERIES, FINE, 3)
        self.second, self.third = nn.Conv2d(FINE, FINE, 3, padding=2), nn.Conv2d(FINE, FINE, 3)
        self.shrink = nn.Conv2d(FINE, COARSE, 5, stride=4, padding=2)
        self.shrink_more = nn.Sequential(
            nn.Conv2d(COARSE, COARSE, 5, stride=2, padding=2, bias=False),
            nn.BatchNorm2d(COARSE),
            nn.LeakyReLU(LEAK),
            nn.Conv2d(COARSE, COARSE, 7, stride=2, padding=3, bias=False),
            nn.BatchNorm2d(COARSE),
            nn.LeakyReLU(LEAK),
        )
        self.refine, self.last = nn.Conv2d(COARSE, COARSE, 3, padding=1), nn.Conv2d(COARSE, LAST, 1)
        self.features = LAST * -(-(window + len(SCALES) - 2) // 16) * -(-(window - 2) // 16)

    def full_size(self, series: torch.Tensor) -> torch.Tensor:
        """The images, R₁ and the first down-sampling, from window × series × hour."""
        first = activate(from_series(self.first, series))
        r_1 = activate(on_blocks(self.third, activate(on_blocks(self.second, first))).add_(first))
        return activate(from_blocks(self.shrink, r_1))

    def forward(self, x_1: torch.Tensor) -> torch.Tensor:
        series = x_1.flatten(0, 1)[..., :SERIES].mT.contiguous()
        small = self.shrink_more(torch.cat([self.full_size(part) for part in series.split(AT_ONCE)]))
        r_2 = activate(small + self.refine(small))
        return self.last(r_2).flatten(1)
