"""The statistical baseline: statsmodels' ARIMA, on departures from each site's usual level."""

import warnings

import numpy as np
from statsmodels.tools.sm_exceptions import ModelWarning
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma2ar

from helpers.models.base import Model
from helpers.models.features import mae, root
from helpers.models.windows import Examples, Windows

ORDERS = ((1, 0, 1), (2, 0, 2), (3, 0, 1))
MEMORY = 336  # steps of the past that a forecast weighs
LONGEST_FIT = 12_000  # values


def forecast_weights(ar: np.ndarray, ma: np.ndarray, memory: int, leads: int) -> np.ndarray:
    """An ARMA forecast as a matrix from the last `memory` values, oldest first, to each lead."""
    one_step = -arma2ar(ar, ma, memory + 1)[:0:-1]
    weights = np.eye(memory, memory + leads)
    for lead in range(leads):
        weights[:, memory + lead] = weights[:, lead : memory + lead] @ one_step
    return weights[:, memory:]


class Arima(Model):
    """One ARMA process for all sites, on the square root less the site's mean for that hour of the day."""

    name = "arima"
    inputs = "the target's own past"

    def _fit(self, examples: Examples, order: tuple[int, int, int]) -> None:
        history = root(examples.history(examples.target))
        usual = history.groupby(history.index.hour).mean().reindex(range(24))
        self.usual = usual.fillna(history.stack().mean()).to_numpy()
        departures = history.to_numpy() - self.usual[history.index.hour]
        # Sites follow one another, with a gap between them, so that one likelihood covers the network.
        series = np.pad(departures, [(0, 30), (0, 0)], constant_values=np.nan).T.ravel()
        known = np.flatnonzero(np.isfinite(series))
        series = series[known[max(0, len(known) - min(LONGEST_FIT, self.budget.rows // 4))] :]
        self.weights = np.zeros((MEMORY, examples.leads))
        if np.nanstd(series) > 1e-9:
            with warnings.catch_warnings():  # poor starting values or a slow optimiser: validation is the judge
                warnings.simplefilter("ignore", ModelWarning)
                warnings.filterwarnings("ignore", "Non-(stationary|invertible) starting")
                fitted = ARIMA(series, order=order, trend="n", concentrate_scale=True).fit(cov_type="none")
            self.weights = forecast_weights(fitted.polynomial_ar, fitted.polynomial_ma, MEMORY, examples.leads)

    def fit(self, train: Examples, validation: Examples) -> None:
        check, errors = validation.sample(self.budget.rows // 20 // len(train.sites)), {}
        for order in ORDERS:
            self._fit(train, order)
            errors[order] = mae(self.predict(check), check.truth())
        self.chosen = min(errors, key=errors.__getitem__)
        self._fit(train + validation, self.chosen)

    def predict(self, windows: Windows) -> np.ndarray:
        hours = (windows.origins.hour.to_numpy()[:, None] + np.arange(1 - MEMORY, 1)) % 24 * (windows.step == "hour")
        departures = np.nan_to_num(root(windows.past(MEMORY)[..., 0]) - self.usual[hours].transpose(0, 2, 1))
        ahead = departures @ self.weights + self.usual[windows.calendar("hour")].transpose(0, 2, 1)
        return np.maximum(ahead, 0)[..., None] ** 2
