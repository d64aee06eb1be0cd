"""The mean forecast of several fits, such as a paper's seeds and variants."""

import pandas as pd

CASE = ["task", "protocol", "variable", "site", "origin", "lead"]


def average(cases: pd.DataFrame, name: str) -> pd.DataFrame:
    """A model called `name`, whose forecast of each case is the mean over all the models and seeds in `cases`.

    Cases keep their order. The members' quantiles are dropped, since their mean is no quantile of the average.
    """
    groups = cases.groupby(CASE, observed=True, sort=False)
    if (groups.size().groupby(CASE[:3], observed=True).nunique() > 1).any():
        raise ValueError("forecasts can only be averaged on the same cases")
    mean = cases.assign(model=name, forecast=groups["forecast"].transform("mean"), seed=0)
    return mean[~cases.duplicated(CASE)].assign(q10=float("nan"), q90=float("nan")).reset_index(drop=True)
