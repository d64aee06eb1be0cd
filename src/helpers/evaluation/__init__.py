"""Tasks, protocols, jobs, scores and the record of verdicts."""

from helpers.evaluation import verdicts
from helpers.evaluation.run import Run
from helpers.evaluation.runner import combine
from helpers.evaluation.scores import (
    bootstrap,
    coverage,
    interval,
    pinball,
    resample_counts,
    scores,
    scores_with_intervals,
)
from helpers.evaluation.significance import compare
from helpers.evaluation.tasks import TASKS, InTime, RandomFold
from helpers.evaluation.verdicts import Verdict

__all__ = [
    "TASKS",
    "InTime",
    "RandomFold",
    "Run",
    "Verdict",
    "bootstrap",
    "combine",
    "compare",
    "coverage",
    "interval",
    "pinball",
    "resample_counts",
    "scores",
    "scores_with_intervals",
    "verdicts",
]
