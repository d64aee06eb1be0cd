"""Forecasts that need no learning, or hardly any."""

import numpy as np
import pandas as pd

from helpers.models.base import Model
from helpers.models.windows import Examples, Windows


class Persistence(Model):
    """The last measured value, at every lead."""

    inputs = "the target's last value"

    def __init__(self, name: str = "persistence") -> None:
        self.name = name

    def predict(self, windows: Windows) -> np.ndarray:
        return np.broadcast_to(windows.past(1), windows.shape)


class LastHour(Model):
    """The last measured hour, taken as the value of each coming day."""

    name = "last-hour"
    inputs = "the target's last value"
    steps = ("day",)
    uses_hours = True

    def predict(self, windows: Windows) -> np.ndarray:
        return np.broadcast_to(windows.past(1, step=windows.finest_step), windows.shape)


class Climatology(Model):
    """The site's median for the time of year, plus the median departure from it at that hour of the day.

    The time of year is the three months around the one forecast, widened until it holds enough measured days.
    """

    name = "climatology"
    inputs = "the calendar"
    FEWEST_DAYS = 45

    def fit(self, train: Examples, validation: Examples) -> None:
        history = (train + validation).history(train.target)
        times = pd.DatetimeIndex(history.index)
        month, day = times.month.to_numpy() - 1, times.normalize()
        measured = history.notna().any(axis=1).to_numpy()
        medians = []
        for wanted in range(12):
            apart = np.abs((month - wanted + 6) % 12 - 6)
            width = next((w for w in range(1, 6) if day[measured & (apart <= w)].nunique() >= self.FEWEST_DAYS), 6)
            by_site = history[apart <= width].median()
            medians.append(by_site.fillna(by_site.median()))
        self.by_month = np.array(medians)
        by_hour = (history - self.by_month[month]).groupby(times.hour).median()
        self.by_hour = by_hour.reindex(range(24)).fillna(0).to_numpy() * (train.step == "hour")

    def predict(self, windows: Windows) -> np.ndarray:
        usual = self.by_month[windows.calendar("month") - 1] + self.by_hour[windows.calendar("hour")]
        return usual.transpose(0, 2, 1)[..., None]
