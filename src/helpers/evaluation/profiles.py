"""The one table of budgets."""

from dataclasses import dataclass, replace

from helpers.models.base import Budget

ALL = 10**9


@dataclass(frozen=True)
class Profile:
    """How much work a run does."""

    name: str
    headline: Budget  # baselines, and each paper's own model
    side: Budget  # ablations, sweeps and searches, and the full model as their control
    seeds: int  # repeats of each ablation
    folds: int  # how many of a paper's random folds are run
    full: bool  # whether sweeps cover their whole grid


_QUICK = Budget(epochs=2, windows=1_500, rows=6_000, kernel_rows=400, trees=40, trials=2)
_PAPER = Budget(epochs=ALL, windows=ALL, rows=2_000_000, kernel_rows=20_000, trees=2_000, trials=30)
PROFILES = {
    "quick": Profile("quick", _QUICK, replace(_QUICK, epochs=1, windows=500), seeds=1, folds=1, full=False),
    "standard": Profile(
        "standard",
        headline=Budget(epochs=100, windows=72_000, rows=400_000, kernel_rows=6_000, trees=600, trials=12),
        side=Budget(epochs=20, windows=24_000, rows=60_000, kernel_rows=3_000, trees=300, trials=12),
        seeds=3,
        folds=2,
        full=True,
    ),
    "paper": Profile("paper", _PAPER, _PAPER, seeds=5, folds=ALL, full=True),
}
