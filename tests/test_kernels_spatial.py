"""Local Moran's I against esda and exact enumeration; kriging against PyKrige and simulated fields."""

from itertools import combinations

import esda
import numpy as np
import pytest
from libpysal.weights import full2W
from pykrige import OrdinaryKriging

from helpers.kernels.geography import EARTH_RADIUS, adjacent, bordering, distances, nearest
from helpers.kernels.kriging import Variograms, draw_variograms, inverse_distance, krige, leave_one_out
from helpers.kernels.moran import local_moran

DEGREE = np.radians(EARTH_RADIUS)
CHAIN = ["AB", "BC", "CD"]


def network(sites, seed=0, scale=150, nugget=0.1):
    """Positions, and a Gaussian field on them with a unit sill."""
    rng = np.random.default_rng(seed)
    positions = rng.uniform([100, 28], [106, 33], (sites, 2))
    covariance = np.exp(-distances(positions) / scale) + nugget * np.eye(sites)
    return positions, 40 + np.linalg.cholesky(covariance) @ rng.standard_normal(sites)


def on_equator(longitudes):
    return np.column_stack([longitudes, np.zeros(len(longitudes))])


def test_distances_follow_the_globe():
    ends = [[179.5, 0], [0, 60], [0, 90], [10, 0]], [[-179.5, 0], [180, 60], [123, 90], [-170, 0]]
    assert distances(*ends).diagonal() == pytest.approx(DEGREE * np.array([1, 60, 0, 180]), abs=1e-3)
    east, north = [1.5, 60], [0, 61]  # in degrees the second is nearer
    assert nearest([[0, 60], east, north], 1)[0].tolist() == [False, True, False]


def test_nearest_keeps_ties_and_twins_but_never_the_site_itself():
    assert nearest(on_equator([0, 1, 2, 5]), 1)[1].tolist() == [True, False, True, False]
    assert nearest(on_equator([3, 3, 9]), 1).tolist() == [[0, 1, 0], [1, 0, 0], [1, 1, 0]]


def test_adjacent_sites_have_no_site_between_them():
    assert (adjacent(on_equator([0, 1, 3, 7])) == bordering(CHAIN, "ABCD")).all()
    assert adjacent(on_equator([0, 0, 2])).sum() == 6
    positions, _ = network(60)
    squared = np.sin(distances(positions) / EARTH_RADIUS / 2) ** 2
    blocked = (squared[:, None] + squared[None] < squared[..., None] - 1e-15).any(axis=2)
    assert (adjacent(positions) == ~blocked & ~np.eye(60, dtype=bool)).all()


def test_moran_has_the_worked_values():
    result = local_moran([1, 2, 3, 7, 9], nearest(on_equator([0, 1, 3, 7, 12]), 2))
    assert result.statistic == pytest.approx([0.5475, 0.4881, 0.3441, 0.3525, 0.2339], abs=1e-4)
    assert result.overall == pytest.approx(0.4915, abs=1e-4)


@pytest.mark.filterwarnings("ignore:The weights matrix is not fully connected")
@pytest.mark.parametrize("rule", [lambda positions: nearest(positions, 5), adjacent], ids=["nearest", "adjacent"])
def test_moran_equals_esda_on_the_sites_that_each_step_has(rule):
    neighbours, steps = rule(network(30)[0]), np.array([network(30, seed)[1] for seed in range(4)])
    steps[1:][np.random.default_rng(0).random((3, 30)) < 0.2] = np.nan
    result = local_moran(steps, neighbours, permutations=20_000)
    for row, kept in enumerate(np.isfinite(result.statistic)):
        assert (kept == np.isfinite(steps[row]) & neighbours[:, kept].any(axis=1)).all() and kept.sum() >= 15
        weights = full2W(neighbours[np.ix_(kept, kept)].astype(float))
        peer = esda.Moran_Local(steps[row, kept], weights, permutations=0)
        assert result.statistic[row, kept] == pytest.approx(peer.Is, abs=1e-12)
        assert (result.quadrant[row, kept] == peer.q).all()
        assert result.overall[row] == pytest.approx(esda.Moran(steps[row, kept], weights, permutations=0).I)


def test_moran_p_values_agree_with_esda_within_sampling_error(monkeypatch):
    for module in (esda.crand, esda.moran, esda.significance):  # compiling esda's test would take half a minute
        for name, function in list(vars(module).items()):
            if hasattr(function, "py_func"):
                monkeypatch.setattr(module, name, function.py_func)
    monkeypatch.setattr(esda.crand, "boolean", bool)
    positions, values = network(40)
    neighbours = nearest(positions, 5)
    peer = esda.Moran_Local(
        values, full2W(neighbours.astype(float)), permutations=20_000, seed=0, alternative="directed"
    )
    assert local_moran(values, neighbours, 20_000).p == pytest.approx(peer.p_sim, abs=0.02)


def test_moran_p_values_approach_the_exact_ones_with_ties_and_uneven_neighbours():
    values, neighbours = np.array([0.1, 0.1, 0.2, 0.3, 0.3, 0.3, 0.7, 0.9, np.nan]), adjacent(network(9, 3)[0])
    result = local_moran(values, neighbours, 50_000)
    assert np.isfinite(result.p[:8]).all()
    for site in range(8):
        around = values[:8][neighbours[site, :8]]
        sums = np.round([sum(c) - sum(around) for c in combinations(np.delete(values[:8], site), len(around))], 9)
        assert result.p[site] == pytest.approx(min((sums >= 0).mean(), (sums <= 0).mean()), abs=0.01)


def test_moran_finds_as_many_clusters_in_noise_as_its_level_says():
    noise = np.random.default_rng(0).gamma(2, size=(2000, 25))
    assert (local_moran(noise, nearest(network(25)[0], 5)).p <= 0.025).mean() == pytest.approx(0.05, abs=0.01)


def test_borders_are_paired_with_values_by_name():
    assert local_moran([20, 40, 10, 30], bordering([*CHAIN, "AZ"], "BDAC")).overall == pytest.approx(0.4)


def test_the_order_of_sites_changes_nothing():
    (positions, values), order = network(20), np.random.default_rng(0).permutation(20)
    positions, values, targets = positions.round(), values.round(), network(7, 1)[0]
    first, second = (local_moran(values[o], nearest(positions[o], 3)) for o in (slice(None), order))
    assert first.statistic[order] == pytest.approx(second.statistic)
    assert np.array_equal(first.p[order], second.p) and np.array_equal(first.quadrant[order], second.quadrant)
    assert np.array_equal(krige(positions, values, targets), krige(positions[order], values[order], targets))


def test_a_site_without_neighbours_is_left_out():
    result = local_moran([10, 20, 30, 40, 90], bordering(CHAIN, "ABCDE"))
    assert result.statistic == pytest.approx([0.45, 0.15, 0.15, 0.45, np.nan], nan_ok=True)
    assert np.isnan(result.p[4]) and result.quadrant.tolist() == [3, 3, 1, 1, 0]


def test_gaps_can_isolate_a_site_and_that_can_isolate_another():
    follows = np.eye(5, k=1, dtype=bool)
    follows[4, 3] = True
    steps = np.ma.masked_equal([[1, 2, -9, 4, 6], [5, 5, 5, 5, 5], [1, 2, 3, 4, np.inf], [np.nan] * 5], -9)
    result = local_moran(steps, follows)
    assert result.statistic[0] == pytest.approx([np.nan] * 3 + [-0.5] * 2, nan_ok=True)
    assert np.isnan(result.p[1:]).all() and np.isnan(result.overall[1:]).all()


def test_a_step_is_the_same_alone_in_a_batch_and_on_any_threads():
    rng, (positions, values) = np.random.default_rng(0), network(12)
    steps = np.where(rng.random((2, 700, 12)) < 0.1, np.nan, rng.random((2, 700, 12)))
    one, three = (local_moran(steps, adjacent(positions), 99, threads=threads) for threads in (1, 3))
    assert np.array_equal(one, three, equal_nan=True)
    assert np.array_equal(np.array(one)[:, 1, 650], local_moran(steps[1, 650], adjacent(positions), 99), equal_nan=True)
    grid = rng.uniform([100, 28], [106, 33], (3000, 2))
    assert np.array_equal(krige(positions, values, grid, threads=1), krige(positions, values, grid, threads=3))


def pykrige(positions, values, targets, nugget, sill, scale):
    model = {"nugget": nugget, "psill": sill, "range": 3 * scale / DEGREE}
    peer = OrdinaryKriging(
        *positions.T, values, "exponential", model, coordinates_type="geographic", exact_values=False
    )
    return np.array(peer.execute("points", *targets.T))


@pytest.mark.parametrize("variogram", [(0, 2, 80), (0.3, 1, 400), (2, 0.01, 20)])
def test_kriging_with_one_variogram_equals_pykrige(variogram):
    (positions, values), (targets, _) = network(30), network(50, 1)
    ours = krige(positions, values, targets, Variograms(*variogram))
    assert np.array(ours) == pytest.approx(pykrige(positions, values, targets, *variogram), abs=1e-8)


def test_the_mixture_adds_the_spread_between_variograms():
    (positions, values), (targets, _) = network(12), network(20, 1)
    drawn = draw_variograms(positions, values, 15)
    means, variances = np.stack([pykrige(positions, values, targets, *each) for each in zip(*drawn)], axis=1)
    ours = krige(positions, values, targets, drawn)
    assert ours.mean == pytest.approx(means.mean(axis=0)) and means.var(axis=0).max() > 1e-3
    assert ours.variance == pytest.approx(variances.mean(axis=0) + means.var(axis=0))


def test_the_draws_find_the_true_variogram():
    nugget, sill, scale = np.hstack([draw_variograms(*network(150, seed, 60, 0.25)) for seed in range(8)])
    assert np.median(nugget + sill * (1 - np.exp(-np.array([[15], [60]]) / scale)), axis=1) == pytest.approx(
        0.25 + 1 - np.exp(-np.array([15, 60]) / 60), rel=0.15
    )


@pytest.mark.parametrize(("sites", "scale", "nugget"), [(8, 50, 0.05), (16, 400, 0.02), (40, 200, 0.3)])
def test_95_per_cent_intervals_cover_simulated_fields(sites, scale, nugget):
    covered = []
    for seed in range(80):
        positions, values = network(sites + 30, seed, scale, nugget)
        mean, variance = krige(positions[:sites], values[:sites], positions[sites:])
        covered.append(abs(mean - values[sites:]) <= 1.96 * np.sqrt(variance))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


def test_kriging_predicts_a_site_left_out_better_than_inverse_distance():
    fields = [network(30, seed, 300, 0.02) for seed in range(5)]
    kriged, _, weighted = np.hstack([(leave_one_out(*field) - field[1]) ** 2 for field in fields]).mean(axis=1)
    assert kriged < weighted
    positions, values = fields[0]
    assert np.array_equal(leave_one_out(positions, values, [4]), leave_one_out(positions, values + np.eye(30)[4], [4]))


def test_inverse_distance_has_the_worked_values():
    assert inverse_distance(on_equator([0, 3]), [10, 20], on_equator([1, 3])) == pytest.approx([12, 20])


def test_sites_that_share_a_position_are_averaged():
    positions, values, targets = on_equator([0, 0, 2, 5]), [10, 20, 40, 30], on_equator([0, 1])
    exact = Variograms(0, 1, 200)
    merged = krige(positions[1:], [15, 40, 30], targets, exact)
    assert np.array(krige(positions, values, targets, exact)) == pytest.approx(np.array(merged), abs=1e-9)
    assert merged.mean[0] == pytest.approx(15) == inverse_distance(positions, values, targets)[0]
    assert draw_variograms(positions, values).nugget.mean() > 10  # the twins' disagreement is noise


def test_kriging_ignores_gaps_and_follows_the_unit():
    (positions, values), (targets, _) = network(10), network(5, 1)
    mean, variance = krige(positions[1:], values[1:], targets)
    gappy = krige(positions, np.append(np.nan, 1000 * values[1:] + 5), targets)
    assert gappy.mean == pytest.approx(1000 * mean + 5) and gappy.variance == pytest.approx(1e6 * variance)
    assert np.array(krige(positions, np.full(10, 7), targets)) == pytest.approx(np.outer([7, 0], np.ones(5)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: distances([[30, 104]]), "no longitude and latitude"),
        (lambda: distances([[np.nan, 30]]), "no longitude and latitude"),
        (lambda: distances([104, 30]), "shape"),
        (lambda: nearest(on_equator([0, 1]), 2), "at least 3 sites"),
        (lambda: bordering([], "AA"), "different names"),
        (lambda: local_moran([1, 2, 3], np.zeros((2, 2))), "neighbours"),
        (lambda: local_moran([1, 2], np.ones((2, 2))), "own neighbour"),
        (lambda: local_moran([1, 2], [[0, 0.5], [1, 0]]), "true or false"),
        (lambda: local_moran([1, 2], [[0, 1], [1, 0]], -1), "whole number"),
        (lambda: krige(on_equator([0, 1, 2]), [1, 2], [[0, 0]]), "a value for each"),
        (lambda: krige(on_equator([0, 1, 2]), [1, 2, np.nan], [[0, 0]]), "at least 3 sites"),
        (lambda: krige(on_equator([0, 0, 0]), [1, 2, 3], [[0, 0]]), "more than one position"),
        (lambda: krige(on_equator([0, 1]), [1, 2], [[0, 0]], Variograms(0, 1, 0)), "scale above 0"),
    ],
)
def test_wrong_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
