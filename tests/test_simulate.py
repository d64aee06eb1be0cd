import numpy as np
import pytest

from helpers.data import table
from helpers.data.simulate import _disperse, simulate


def test_a_seed_gives_one_network():
    assert simulate(3, 40, 2).record.equals(simulate(3, 40, 2).record)
    assert not simulate(3, 40, 2).record.equals(simulate(4, 40, 2).record)


def test_the_noise_floor_is_the_error_of_knowing_the_truth():
    simulation = simulate(0, 200, 4)
    error = abs(simulation.record - simulation.truth)
    for name in ("PM2.5", "O3", "NAI"):
        assert float(error.sel(variable=name).mean()) == pytest.approx(simulation.noise_floor(name), rel=0.03)


def test_wind_carries_pollution_downwind_only():
    source = np.zeros((200, 3, 1))
    source[:, 1] = 1
    west_to_east = np.array([[-20, 0], [0, 0], [20, 0]])
    levels = _disperse(source, np.full_like(source, 0.1), np.tile([3.0, 0], (200, 1)), west_to_east)[-1, :, 0]
    assert levels[0] == 0 and 0 < levels[2] < levels[1]


def test_it_has_gaps_episodes_and_the_stated_drivers():
    record = simulate(0, 365, 3).record
    pm = table(record, "PM2.5")
    assert 0.01 < pm.isna().mean().mean() < 0.1
    assert pm.max().max() > 3 * pm.median().mean()
    assert pm.corrwith(table(record, "wind_speed")).max() < -0.1
    assert table(record, "NAI").corrwith(table(record, "temperature")).min() > 0.5
