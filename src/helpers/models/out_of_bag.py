"""A random forest's permutation importance, as in R's randomForest: tree by tree, on the rows that each left out."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor


def error_increases(
    inputs: pd.DataFrame, target: pd.Series, trees: int, share: float = 1 / 3, seed: int = 0
) -> pd.DataFrame:
    """How much shuffling each input adds to each row's squared error, over the trees that didn't train on that row.

    A column's mean is the input's importance, in the target's unit squared. Resampling rows gives its interval.
    Each split chooses among a `share` of the inputs.
    """
    x, y, rng = inputs.to_numpy(np.float32), target.to_numpy(), np.random.default_rng(seed)
    forest = RandomForestRegressor(trees, min_samples_split=6, max_features=share, random_state=seed).fit(x, y)
    added, times = np.zeros(x.shape), np.zeros((len(x), 1))
    for tree, seen in zip(forest.estimators_, forest.estimators_samples_):
        rows = np.setdiff1d(np.arange(len(x)), seen)
        versions = np.repeat(x[None, rows], x.shape[1] + 1, axis=0)  # the last stays as it is
        for column in range(x.shape[1]):
            versions[column, :, column] = rng.permutation(x[rows, column])
        errors = (tree.predict(np.concatenate(versions), check_input=False).reshape(len(versions), -1) - y[rows]) ** 2
        added[rows] += (errors[:-1] - errors[-1]).T
        times[rows] += 1
    return pd.DataFrame(added / np.maximum(times, 1), inputs.index, inputs.columns)
