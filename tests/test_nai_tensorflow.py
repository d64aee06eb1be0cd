"""MTFT and its engine. This file runs itself in one fresh process, so that the other tests never load TensorFlow."""

import pickle
import subprocess
import sys
import traceback
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from helpers.data import to_daily
from helpers.data.simulate import simulate
from helpers.data.weather import with_derived_weather
from helpers.evaluation import TASKS, InTime
from helpers.evaluation.jobs import Job
from helpers.evaluation.leaks import check_for_leaks
from helpers.evaluation.profiles import PROFILES
from helpers.models.features import positions
from helpers.models.mtft import RECIPE, Mtft
from helpers.models.tensorflow_engine import TensorFlowEngine, tensorflow
from helpers.models.training import Recipe, mean_loss

HOURLY = with_derived_weather(simulate(seed=1, days=95, sites=2).record)
EAGER = replace(RECIPE, rate=0.005)  # so that a few epochs overfit


def job(variant="last", **changes):
    split = InTime(pd.Timestamp("2021-03-01"), pd.Timestamp("2021-03-20"))
    model = Mtft(variant=variant, recipe=EAGER)
    return replace(
        Job(model, TASKS["week"], to_daily(HOURLY), ("PM2.5",), split, PROFILES["quick"].headline), **changes
    )


def line():
    keras = tensorflow().keras
    inputs = keras.Input((3,))
    return keras.Model(inputs, keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")(inputs))


def importing_loads_neither_framework():
    import helpers.report.nai  # noqa: F401

    assert not {"tensorflow", "keras", "torch"} & sys.modules.keys()


def no_forecast_changes_with_the_future():
    check_for_leaks(job())
    check_for_leaks(job("seasonal", record=HOURLY, issue_hour=21))


def it_learns_and_keeps_the_best_epoch():
    longer = job(budget=replace(PROFILES["quick"].headline, epochs=15))
    model, (_, validation) = longer.fit().model, longer.examples()
    losses, error = pd.DataFrame(model.history), (model.predict(validation) - validation.truth()) / model.spread
    assert losses["training"].iloc[-1] < 0.7 * losses["training"].iloc[0]
    assert losses["validation"].min() < losses["validation"].iloc[-1]
    assert mean_loss(error[np.isfinite(error)], "huber") == pytest.approx(losses["validation"].min(), rel=1e-4)


def the_same_seed_gives_the_same_forecasts_and_fits_share_no_weights():
    first, other, again = (job(seed=seed).fit().model for seed in (0, 1, 0))
    windows = job().tested()[0]
    np.testing.assert_array_equal(first.predict(windows), again.predict(windows))
    assert not np.allclose(first.predict(windows), other.predict(windows))


def a_pickled_fit_forecasts_a_window_alone_as_beside_others():
    model, windows = job().fit().model, job().tested()[0]
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(copy.predict(windows[3:4]), model.predict(windows)[3:4], rtol=1e-4)
    attention, feed_forward, norms = 4 * 65 * 64, 65 * 128 + 129 * 64, 4 * 64
    assert model.engine.parameters == 27 * 64 + 2 * (attention + feed_forward + norms) + 65 * 7
    assert "torch" not in sys.modules


def pytorch_trains_in_the_same_process_and_takes_the_same_steps():
    import torch

    from helpers.models.torch_engine import TorchEngine

    def torch_line():
        layer = torch.nn.Linear(3, 1, bias=False)
        torch.nn.init.ones_(layer.weight)
        return layer

    rng = np.random.default_rng(0)
    inputs, truth = (rng.standard_normal((20, 3), np.float32),), rng.standard_normal(20, np.float32)
    truth[4] = np.nan
    recipes = [Recipe(0.1, 20, 1, 1, "huber", 0.1, True, clip=0.2), Recipe(0.1, 20, 1, 1, "rmse", 0.1)]
    for recipe in recipes:
        ours, peer = TensorFlowEngine(line, (), recipe, 0), TorchEngine(torch_line, recipe, 0)
        for _ in range(6):
            assert ours.step(inputs, truth) == pytest.approx(peer.step(inputs, truth), rel=1e-4)
            ours.halve_rate(), peer.halve_rate()
        np.testing.assert_allclose(ours.predict(inputs), peer.predict(inputs), atol=1e-4)


CHECKS = [
    importing_loads_neither_framework,
    no_forecast_changes_with_the_future,
    it_learns_and_keeps_the_best_epoch,
    the_same_seed_gives_the_same_forecasts_and_fits_share_no_weights,
    a_pickled_fit_forecasts_a_window_alone_as_beside_others,
    pytorch_trains_in_the_same_process_and_takes_the_same_steps,
]
TORCH_FIRST = """
import importlib, pkgutil, sys
import torch, helpers
for module in pkgutil.walk_packages(helpers.__path__, "helpers."):
    importlib.import_module(module.name)
assert "tensorflow" not in sys.modules
tf, weight = helpers.models.tensorflow_engine.tensorflow(), torch.ones(1, requires_grad=True)
weight.sum().backward()
torch.optim.AdamW([weight]).step()
assert weight.item() < float(tf.ones(1)[0])
"""


@pytest.fixture(scope="module")
def process():
    return subprocess.run([sys.executable, __file__], capture_output=True, text=True)


@pytest.mark.parametrize("check", [check.__name__ for check in CHECKS])
def test_in_a_fresh_process(process, check):
    assert f"passed {check}" in process.stdout, process.stdout + process.stderr


def test_that_process_ends_well_and_logs_nothing(process):
    assert (process.returncode, process.stderr) == (0, "")


def test_no_module_imports_tensorflow_and_it_can_follow_pytorch():
    subprocess.run([sys.executable, "-c", TORCH_FIRST], check=True)


def test_positions_are_the_transformers():
    assert positions(28, 64)[5, [0, 1, 32, 33]] == pytest.approx([np.sin(5), np.cos(5), np.sin(0.05), np.cos(0.05)])


if __name__ == "__main__":
    for check in CHECKS:
        try:
            check()
            print("passed", check.__name__, flush=True)
        except Exception:
            traceback.print_exc(file=sys.stdout)
