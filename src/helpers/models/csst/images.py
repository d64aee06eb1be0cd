"""A window as an image. Both encodings take (..., hour), and read nothing outside the window."""

from functools import cache

import torch

SCALES = range(2, 34, 2)  # assumed: the wavelets' lengths in hours
TINY = 1e-6


def gramian_factors(series: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Eqs. 1 to 4. cos(φᵢ + φⱼ) is cos φᵢ cos φⱼ − sin φᵢ sin φⱼ, a product of two (..., 2, hour) matrices."""
    low, high = series.amin(dim=-1, keepdim=True), series.amax(dim=-1, keepdim=True)
    share = (series - low) / (high - low).clamp(min=TINY)
    cosine, square = 2 * share - 1, 4 * share * (1 - share)
    sine = square.clamp(min=TINY).sqrt() * (square > TINY)  # the root has no gradient at a window's extremes
    return torch.stack([cosine, sine], dim=-2), torch.stack([cosine, -sine], dim=-2)


def gramian_field(series: torch.Tensor) -> torch.Tensor:
    """Eq. 5: (..., hour, hour)."""
    rows, columns = gramian_factors(series)
    return rows.mT @ columns


@cache
def _wavelets(hours: int) -> torch.Tensor:
    """Hour × scale × position. Each Haar wavelet ends at its position: −1 on its newer half and +1 on its older."""
    age, scale = torch.arange(hours) - torch.arange(hours)[:, None, None], torch.tensor(SCALES)[:, None]
    return torch.where(2 * age < scale, -1, 1) * ((age >= 0) & (age < scale)) / scale.double().sqrt()


def haar_transform(series: torch.Tensor) -> torch.Tensor:
    """Eq. 17: (..., scale, hour). The hours before the window count as zero."""
    return torch.tensordot(series, _wavelets(series.shape[-1]).to(series), dims=1)
