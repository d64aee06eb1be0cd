"""Weights and intervals that learn from errors as they come in."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

from helpers.evaluation import coverage, pinball
from helpers.evaluation.online import Clock, Conformal, corrections
from helpers.kernels.geography import distances, stencil

DAILY = Clock(np.array([1]), 1)


def test_weights_approach_those_of_median_regression_despite_outliers():
    rng = np.random.default_rng(0)
    terms = rng.standard_normal((150, 20, 1, 2))
    wanted = terms @ [0.7, -0.4] + 0.3 * rng.standard_t(1.5, (150, 20, 1))
    wanted[rng.random(wanted.shape) < 0.1] = np.nan
    known = np.isfinite(wanted[:-1])
    peer = QuantileRegressor(alpha=0, fit_intercept=False).fit(terms[:-1][known], wanted[:-1][known])
    weights = corrections(terms, wanted, np.ones(1), DAILY, np.zeros(2))
    np.testing.assert_allclose(weights[-1, 0], peer.coef_, atol=0.03)
    assert not weights[0].any()


def test_caution_counts_only_the_days_on_which_a_term_had_something_to_say():
    terms = np.random.default_rng(0).standard_normal((211, 30, 1, 1))
    terms[:200] = 0
    weights = corrections(terms, terms[..., 0], np.ones(1), DAILY, np.array([10]))
    assert weights[200, 0, 0] == 0 and weights[-1, 0, 0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("delays", [[1, 2, 3], [2, 3, 4], [1, 1, 2]])
def test_an_error_is_used_as_soon_as_its_time_has_passed_and_never_before(delays):
    rng, clock = np.random.default_rng(1), Clock(np.array(delays), 1)
    terms, errors = rng.standard_normal((40, 5, 3, 2)), rng.standard_normal((40, 5, 3))

    def issued(values):
        conformal = Conformal(values, clock)
        weights = corrections(terms, values, np.ones(1), clock, np.ones(2))
        parts = [weights, *conformal.interval(), conformal.chance_above(np.ones_like(values))]
        return np.column_stack([part.reshape(40, -1) for part in parts])

    for lead, delay in enumerate(delays):
        changed = errors.copy()
        changed[20, :, lead] += 5
        assert np.flatnonzero((issued(changed) != issued(errors)).any(axis=1))[0] == 20 + delay


def test_intervals_and_chances_match_the_normal_distribution():
    errors = np.random.default_rng(0).normal(0.5, 2, (400, 200, 1))
    conformal = Conformal(errors, DAILY)
    ends = [end[-100:].mean() for end in conformal.interval()]
    np.testing.assert_allclose(ends, stats.norm.ppf([0.1, 0.9], 0.5, 2), atol=0.08)
    for limit in (-1, 0.5, 4):
        chance = conformal.chance_above(np.full(errors.shape, limit))[-100:].mean()
        assert chance == pytest.approx(stats.norm.sf(limit, 0.5, 2), abs=0.015)


@pytest.mark.parametrize("seed", range(3))
def test_coverage_holds_when_the_errors_double_and_shift(seed):
    errors = np.random.default_rng(seed).standard_normal((500, 8, 1))
    errors[250:] = 2 * errors[250:] + 1
    low, high = Conformal(errors, DAILY).interval()
    assert 0.77 < ((low <= errors) & (errors <= high))[250:].mean() < 0.83
    assert (low < high).all()


def test_pinball_loss_is_scikit_learns():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"model": "a", "observed": rng.random(50), "q10": rng.random(50) / 3, "q90": 0.8})
    peer = [mean_pinball_loss(cases["observed"], cases[f"q{level}"], alpha=level / 100) for level in (10, 90)]
    assert pinball(cases)["a"] == pytest.approx(np.mean(peer))
    assert coverage(pd.DataFrame({"model": "a", "observed": [1, 2, 3, 4], "q10": 2, "q90": 3}))["a"] == 0.5


@pytest.mark.parametrize("longitude", [104, 179.9])
def test_the_stencil_finds_the_slope_of_a_plane(longitude):
    east, north = np.random.default_rng(0).uniform(-50, 50, (2, 30))
    degrees = np.column_stack([longitude + east / (111.195 * np.cos(np.radians(30))), 30 + north / 111.195])
    degrees[:, 0] = (degrees[:, 0] + 180) % 360 - 180
    mean, *slopes = stencil(degrees, 10)
    reach = np.sort(distances(degrees), axis=1)[:, 10]
    np.testing.assert_allclose(mean.sum(axis=1), 1)
    np.testing.assert_allclose(np.median(slopes @ (7 + 2 * east - north) / reach, axis=1), [2, -1], rtol=0.08)
