"""Can two models be told apart? Diebold–Mariano tests on one series of daily losses for the whole network."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from helpers.evaluation.scores import block_length, daily_sums, overlap_days, resample_counts

LEVEL = 0.05
ALWAYS = 0.999  # of the resamples


def diebold_mariano(difference: np.ndarray, horizon: int, bartlett: bool = True) -> tuple[float, float]:
    """The statistic and two-sided p-value, with the Harvey–Leybourne–Newbold correction."""
    n, centred = len(difference), difference - difference.mean()
    weights = [2 * (1 - lag / horizon if bartlett else 1) if lag else 1 for lag in range(horizon)]
    variance = sum(weight * centred[lag:] @ centred[: n - lag] for lag, weight in enumerate(weights)) / n**2
    if variance <= 0:
        return 0.0, 1.0
    statistic = difference.mean() / np.sqrt(variance) * np.sqrt((n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n)
    return statistic, 2 * stats.t.sf(abs(statistic), n - 1)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. statsmodels has them too, but collects garbage at each call, which takes longer."""
    order = np.argsort(p)
    return np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)[np.argsort(order)]


def compare_losses(losses: pd.DataFrame, model: str, overlap: int) -> pd.DataFrame:
    """`model` against each other column of daily losses: the relative `change`, Holm's `p`, and if it is `tied`."""
    rivals, horizon = losses.drop(columns=model), block_length(len(losses), overlap)
    p = [diebold_mariano((losses[model] - rivals[rival]).to_numpy(), horizon)[1] for rival in rivals]
    result = pd.DataFrame({"change": losses[model].sum() / rivals.sum() - 1})
    result["p"] = holm(np.array(p))
    # One huge episode swells the test's variance, so a model that is always far behind can have a large p.
    ahead = (resample_counts(len(losses), overlap) @ rivals.sub(losses[model], axis=0).to_numpy() > 0).mean(axis=0)
    return result.assign(tied=(result["p"] >= LEVEL) & (ahead < ALWAYS)).rename_axis("rival")


def compare(
    cases: pd.DataFrame, model: str, rivals: Sequence[str] | None = None, loss: str = "absolute"
) -> pd.DataFrame:
    """`model` against each rival on the same cases. `change` is relative, in MAE or (`loss="squared"`) in RMSE."""
    wanted = cases if rivals is None else cases[cases["model"].isin([model, *rivals])]
    sums = {name: daily_sums(group) for name, group in wanted.groupby("model", observed=True)}
    seeds = wanted.groupby("model", observed=True)["seed"].nunique()
    if not all((each["n"] / seeds[name]).equals(sums[model]["n"] / seeds[model]) for name, each in sums.items()):
        raise ValueError("models can only be compared on the same cases")
    losses = pd.DataFrame({name: each[loss] / seeds[name] for name, each in sums.items()})
    result = compare_losses(losses, model, overlap_days(wanted))
    return result.assign(change=np.sqrt(1 + result["change"]) - 1) if loss == "squared" else result
