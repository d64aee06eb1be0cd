"""Tasks, protocols, and the ways to split origins into training, validation and test."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

PROTOCOLS = {
    "operational": "what could have been issued at the origin",
    "known-weather": "the same, but told the measured weather of the forecast period: an upper bound",
    "as-published": "the paper's own order of steps, split and scoring, which may see the future",
}


@dataclass(frozen=True)
class Task:
    """How far ahead to forecast, and how often."""

    name: str
    step: str
    leads: int
    every_step: bool = True  # if not, one origin a day, at the study's issue hour

    def named(self, name: str, leads: int | None = None) -> "Task":
        """A paper's further experiment on this task, which is kept out of the ranking."""
        return replace(self, name=name, leads=leads or self.leads)


TASKS = {
    task.name: task
    for task in [
        Task("next-hour", "hour", 1),
        Task("60-hours", "hour", 60, every_step=False),
        Task("next-day", "day", 1),
        Task("week", "day", 7),
    ]
}


@dataclass(frozen=True)
class InTime:
    """Train, then validate, then test up to `until` (exclusive) or the end of the record.

    If another fit takes over at `relieved`, this one issues no forecast from then on.
    """

    validation_from: pd.Timestamp
    test_from: pd.Timestamp
    until: pd.Timestamp | None = None
    relieved: pd.Timestamp | None = None

    def before_test(self, start: pd.Timestamp) -> "InTime":
        """For choosing settings: score on the validation period, and stop early on the last eighth of training."""
        return InTime(
            (start + (self.validation_from - start) * 7 / 8).normalize(), self.validation_from, self.test_from
        )


@dataclass(frozen=True)
class RandomFold:
    """One fold of a random cross-validation. It trains on steps next to, and after, those it tests."""

    fold: int
    folds: int = 10
    validation: float = 0.1  # of the origins that aren't tested

    def origins(self, every: pd.DatetimeIndex) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex, pd.DatetimeIndex]:
        order = np.random.default_rng(0).permutation(len(every))
        tested = np.arange(len(every)) % self.folds == self.fold
        validation, train = np.split(order[~tested], [round(self.validation * (~tested).sum())])
        return every[np.sort(train)], every[np.sort(validation)], every[np.sort(order[tested])]
