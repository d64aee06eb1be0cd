"""Searching for a model's settings with any Optuna sampler. Each trial is a cached job, so a search resumes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import optuna
import pandas as pd

from helpers.data.progress import progress
from helpers.evaluation.run import Run
from helpers.evaluation.scores import scores
from helpers.evaluation.tasks import TASKS, InTime, Task
from helpers.models.base import Model

AT_ONCE = 2  # trials of one search in a round; fixed, so that the result doesn't depend on the number of workers


@dataclass
class Search:
    """`suggest` makes a model from a trial. `options` are those of `Run.jobs`, such as `targets` or `record`."""

    suggest: Callable[[Any], Model]
    sampler: optuna.samplers.BaseSampler
    options: dict[str, Any]

    def __post_init__(self) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.study = optuna.create_study(sampler=self.sampler)

    @property
    def best(self) -> Model:
        """An unfitted model with the best settings."""
        return self.suggest(optuna.trial.FixedTrial(self.study.best_params))

    @property
    def trials(self) -> pd.DataFrame:
        """Each trial's settings, `score` and processor `seconds`."""
        return pd.DataFrame(trial.params | {"score": trial.value} | trial.user_attrs for trial in self.study.trials)


def tune(
    run: Run, searches: list[Search], task: str | Task, trials: int, score: str = "mae", split: InTime | None = None
) -> None:
    """Run searches side by side, at the side budget. Trials are scored on the validation period of `split`."""
    tuning = (split or run.split).before_test(run.study.record.indexes["time"][0])
    task = (TASKS[task] if isinstance(task, str) else task).named("search")
    for done in progress(range(0, trials, AT_ONCE), "Searching"):
        asked = [(search, search.study.ask()) for search in searches for _ in range(min(AT_ONCE, trials - done))]
        common: dict[str, Any] = {"budget": run.profile.side, "split": tuning, "targets": run.study.targets[:1]}
        jobs = [run.jobs(search.suggest(trial), task, **common | search.options) for search, trial in asked]
        results = iter(run.execute([job for own in jobs for job in own]))
        for (search, trial), own in zip(asked, jobs):
            finished = [next(results) for _ in own]
            trial.set_user_attr("seconds", sum(result.fit.seconds for result in finished))
            search.study.tell(trial, sum(scores(result.cases)[score].iloc[0] for result in finished) / len(finished))
