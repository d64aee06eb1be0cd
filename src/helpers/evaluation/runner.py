"""Running jobs side by side, through the cache, and turning their forecasts into a table of cases."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import joblib
import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals
from threadpoolctl import threadpool_limits

from helpers.data.progress import progress
from helpers.data.record import STEPS, names
from helpers.evaluation.cache import Cache
from helpers.evaluation.fingerprint import fingerprint
from helpers.evaluation.jobs import Fit, Forecasts, Job
from helpers.evaluation.tasks import InTime

KEYS = ["task", "protocol", "model", "variable"]

# Left alone, glibc returns a network's working memory to the system after every step, and fetching it again takes
# longer than the step. Processes started from this one keep it.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**28))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**29))


def cases_of(job: Job, forecasts: Forecasts) -> pd.DataFrame:
    """A row for each origin, site, lead and variable whose value was measured."""
    observed = forecasts.values["observed"]
    measured = np.isfinite(observed)
    origin, site, lead, variable = np.nonzero(measured)
    constant = {"task": job.task.name, "protocol": job.protocol, "model": job.name}
    origins = forecasts.origins.to_numpy()[origin]
    columns = {
        **{key: pd.Categorical.from_codes(np.zeros(len(site), np.int8), pd.Index([v])) for key, v in constant.items()},
        "variable": pd.Categorical.from_codes(variable, pd.Index(job.targets)),
        "site": pd.Categorical.from_codes(site, pd.Index(names(job.record, "site"))),
        "origin": origins,
        "lead": (lead + 1).astype(np.int16),
        "time": origins + (lead + 1) * STEPS[job.task.step].to_timedelta64(),
    }
    for name in dict.fromkeys(["observed", "forecast", "q10", "q90", "persistence", *forecasts.values]):
        columns[name] = np.broadcast_to(forecasts.values.get(name, np.nan), observed.shape)[measured]
    return pd.DataFrame(columns | {"seed": np.full(len(site), job.seed, np.int16)})


def combine(*frames: pd.DataFrame) -> pd.DataFrame:
    """Tables of cases, one after another. Models and sites keep the order in which they first appear."""
    labels = [name for name in [*KEYS, "site"] if name in frames[0]]
    whole = pd.concat([frame.drop(columns=labels) for frame in frames], ignore_index=True)
    for name in labels:
        parts = [frame[name].astype("category").cat.remove_unused_categories() for frame in frames]
        whole[name] = union_categoricals(
            [part.cat.rename_categories(part.cat.categories.astype(str)) for part in parts]
        )
    return whole[list(dict.fromkeys(name for frame in frames for name in frame))]


@dataclass
class Result:
    """A finished job. Its fit and its cases are read from the cache when asked for."""

    job: Job
    cache: Cache
    fit_key: str
    forecast_key: str

    @cached_property
    def fit(self) -> Fit:
        return self.cache[self.fit_key]

    @property
    def forecasts(self) -> Forecasts:
        return self.cache[self.forecast_key]

    @property
    def cases(self) -> pd.DataFrame:
        return cases_of(self.job, self.forecasts)


class Results(list[Result]):
    """The results of several jobs, in their order."""

    @cached_property
    def cases(self) -> pd.DataFrame:
        return combine(*(result.cases for result in self))

    def fitted(self, model: str, task: str | None = None) -> Fit:
        """The first fit of the model with this name."""
        return next(r.fit for r in self if r.job.name == model and task in (None, r.job.task.name))


def _work(result: Result, fit: Fit | None) -> tuple[str, Fit, Forecasts]:
    with threadpool_limits(1):  # one thread a job, so that results don't depend on the number of workers
        fit = fit or result.job.fit()
        return result.forecast_key, fit, result.job.forecast(fit.model)


def _keyed(jobs: Sequence[Job], cache: Cache) -> Results:
    """A fit's key has only the data that it saw, so that new data needs new forecasts but no new fit."""
    data: dict[tuple, str] = {}
    results = Results()
    for job in jobs:
        seen, whole = job.seen(), (id(job.record), id(job.outlook))
        if whole not in data:
            data[whole] = fingerprint(job.record, job.outlook)
        if (part := (*whole, len(seen))) not in data:
            data[part] = fingerprint(seen, job.outlook_seen())
        split = replace(job.split, relieved=None) if isinstance(job.split, InTime) else job.split
        fitted = {"record": data[part], "outlook": None, "task": replace(job.task, name=""), "split": split}
        fit_key = fingerprint(Job, vars(job) | fitted)
        results.append(Result(job, cache, fit_key, fingerprint(fit_key, data[whole], job.split)))
    return results


def execute(jobs: Sequence[Job], cache: Cache) -> Results:
    """Run whichever jobs the cache lacks, on AIRSTUDY_WORKERS processes (default: one a core), saving each at once."""
    results = _keyed(jobs, cache)
    waiting = {result.forecast_key: result for result in results if result.forecast_key not in cache}
    workers = int(os.environ.get("AIRSTUDY_WORKERS") or joblib.cpu_count()) if len(waiting) > 1 else 1
    calls = (joblib.delayed(_work)(r, cache.get(r.fit_key)) for r in waiting.values())
    with joblib.parallel_config("loky", inner_max_num_threads=1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A worker stopped")  # loky replaces a worker that has grown; no job is lost
        done = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)(calls)
        for key, fit, forecasts in progress(done, "Fitting", len(waiting)):
            cache[waiting[key].fit_key], cache[key] = fit, forecasts
    return results
