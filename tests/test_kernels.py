"""What every decomposition promises, whatever its method."""

import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import helpers
from helpers.kernels import eemd, emd, trailing, vmd

SIFTS = {
    "emd": emd,
    "loose emd": partial(emd, strict=False),
    "eemd": partial(eemd, trials=3),
    "ceemd": partial(eemd, trials=2, complementary=True),
}
KERNELS = {"vmd": vmd, **SIFTS}
every_sift = pytest.mark.parametrize("decompose", SIFTS.values(), ids=SIFTS)
every_kernel = pytest.mark.parametrize("decompose", KERNELS.values(), ids=KERNELS)


def walks(count, n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((count, n)).cumsum(axis=1) + 2 * rng.standard_normal((count, n))


def run_python(code, **environment):
    source = str(Path(helpers.__file__).parents[1])
    environment = {**os.environ, "PYTHONPATH": source, **environment}
    return subprocess.run([sys.executable, "-c", code], env=environment, check=True, stdout=subprocess.PIPE).stdout


@every_kernel
@pytest.mark.parametrize("n", [5, 17, 64, 101, 631, 1024, 6000])
def test_a_result_depends_only_on_its_own_signal(decompose, n):
    signals = walks(11 if n < 2000 else 4, n) * 10.0 ** np.resize([0, -200, 3, 200], (11 if n < 2000 else 4, 1))
    signals[2] = signals[2].round(-3)
    together = decompose(signals, threads=1)
    assert_array_equal(together, [decompose([signal])[0] for signal in signals])
    assert_array_equal(together, decompose(signals[::-1], threads=3)[::-1])


@every_kernel
def test_callers_on_several_threads_do_not_disturb_each_other(decompose):
    batches = [walks(20, 128, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(partial(decompose, threads=2), batches)), [decompose(b) for b in batches])


@every_kernel
@pytest.mark.parametrize("modes", [1, 2, 9])
def test_short_signals_and_empty_batches(decompose, modes):
    for n in range(1, 20):
        result = decompose(walks(5, n), modes)
        assert result.shape == (5, modes, n)
        assert np.isfinite(result).all()
    assert decompose(np.empty((0, 8)), modes).shape == (0, modes, 8)


@every_kernel
@pytest.mark.parametrize("level", [0.0, 0.1, -35.0, 1e-300, 1e300])
def test_a_constant_stays_in_one_row(decompose, level):
    expected = np.zeros((9, 51))
    expected[0 if decompose is vmd else -1] = level
    assert_allclose(decompose(np.full((1, 51), level))[0], expected, rtol=0, atol=1e-12 * abs(level))


@every_kernel
@pytest.mark.parametrize("exponent", [-1000, -30, 400, 1000])
def test_tiny_and_huge_signals_split_as_ordinary_ones_do(decompose, exponent):
    signals = walks(3, 100)
    signals *= 0.75 / np.abs(signals).max(axis=1, keepdims=True)
    assert_allclose(np.ldexp(decompose(np.ldexp(signals, exponent)), -exponent), decompose(signals), atol=1e-15)


@every_kernel
def test_an_odd_length_keeps_its_newest_sample(decompose):
    signal = walks(1, 65)
    raised = signal + 50 * (np.arange(65) == 64)
    assert decompose(raised)[0, :, -1].sum() > decompose(signal)[0, :, -1].sum() + 10


@every_kernel
def test_any_numeric_layout_is_accepted_and_left_unchanged(decompose):
    signals = walks(3, 40).round()
    signals.flags.writeable = False
    expected = decompose(signals.copy())
    for form in (signals, signals.tolist(), signals.astype(int), signals.astype("f4"), np.asfortranarray(signals)):
        assert_array_equal(decompose(form), expected)


@every_kernel
@pytest.mark.parametrize("gap", [np.nan, np.inf, np.ma.masked])
def test_a_gap_is_refused_and_located(decompose, gap):
    signals = np.ma.array(2 + np.sin(2 * np.pi * np.arange(64) / 16) * np.ones((2, 1)))
    signals[1, 30] = gap
    with pytest.raises(ValueError, match="signal 1 has a gap .* at sample 30"):
        decompose(signals)


@every_kernel
@pytest.mark.parametrize("signals", [np.ones(8), np.ones((2, 0)), np.ones((1, 2, 8)), np.ones((1, 8), complex)])
def test_wrong_signals_are_refused(decompose, signals):
    with pytest.raises(ValueError, match="signals must"):
        decompose(signals)


@pytest.mark.parametrize(
    ("decompose", "name", "value"),
    [
        (vmd, "modes", 0),
        (emd, "modes", 2.5),
        (emd, "threads", 0),
        (vmd, "alpha", -1),
        (vmd, "tol", np.nan),
        (eemd, "trials", 0),
        (eemd, "noise", np.inf),
        (eemd, "seed", None),
    ],
)
def test_wrong_settings_are_named(decompose, name, value):
    with pytest.raises(ValueError, match=f"{name} must"):
        decompose(walks(1, 16), **{name: value})


@every_sift
def test_rows_sum_to_the_signal(decompose):
    rng = np.random.default_rng(0)
    for seed in range(40):
        signals = walks(8, rng.integers(1, 300), seed).round(rng.integers(0, 3))
        assert_allclose(decompose(signals, rng.integers(1, 12)).sum(axis=1), signals, atol=1e-10)


@pytest.mark.parametrize(
    ("decompose", "rows"), [(partial(vmd, modes=2), [1, 0]), (emd, [0, 1]), (SIFTS["loose emd"], [0, 1])]
)
def test_two_tones_are_separated(decompose, rows):
    tones = np.cos(2 * np.pi * np.arange(1000) / [[10], [100]])
    assert_allclose(decompose([tones.sum(axis=0)])[0, rows, 200:-200], tones[:, 200:-200], atol=0.05)


def test_modes_that_a_signal_lacks_are_zero():
    result = emd([5 + np.sin(np.arange(200) * np.pi / 10)])[0]
    assert not result[1:-1].any()
    assert_allclose(result[-1], 5)


def test_ensemble_noise_follows_the_seed():
    signals = walks(2, 100)
    assert_array_equal(eemd(signals, trials=5, seed=1), eemd(signals, trials=5, seed=1))
    assert not np.allclose(eemd(signals, trials=5, seed=1), eemd(signals, trials=5, seed=2))
    assert_allclose(eemd(signals, trials=5, noise=0), emd(signals), atol=1e-12)


@every_kernel
def test_trailing_equals_decomposing_each_window(decompose):
    series = walks(2, 60)
    expected = [[decompose([row[end - 32 : end + 1]])[0, :, -4:] for end in range(32, 60)] for row in series]
    assert_array_equal(trailing(decompose, series, 33, 4), expected)
    assert_array_equal(trailing(decompose, series[1], 33, 4, origins=[59, 32]), [expected[1][-1], expected[1][0]])
    assert trailing(decompose, series[0], 33, 4, origins=[]).shape == (0, 9, 4)


@every_kernel
def test_trailing_never_sees_past_the_origin(decompose):
    series = walks(1, 120)[0]
    changed = np.where(np.arange(120) > 80, 1e6, series)
    before, after = (trailing(decompose, values, 32, 32) for values in (series, changed))
    assert_array_equal(before[:50], after[:50])
    assert not np.allclose(before[50], after[50])


def test_trailing_memory_does_not_grow_with_the_number_of_windows():
    def overhead(windows):
        series = walks(1, windows + 127)[0]
        tracemalloc.start()
        result = trailing(partial(emd, modes=3), series, 128, 2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_array_equal(result[-1], emd([series[-128:]], 3)[0, :, -2:])
        return peak - result.nbytes

    overhead(1)
    assert overhead(12_000) < 1.2 * overhead(3_000)


def test_trailing_refuses_only_the_gaps_that_it_would_use():
    series = walks(1, 100)[0]
    series[50] = np.nan
    assert np.isfinite(trailing(vmd, series, 20, 1, origins=[49, 70])).all()
    with pytest.raises(ValueError, match=r"series\[50\] is a gap .* origin 69"):
        trailing(vmd, series, 20, 1, origins=[49, 69])


@pytest.mark.parametrize(
    ("window", "keep", "origins"),
    [(0, 1, None), (8, 0, None), (8, 9, None), (31, 1, None), (8, 1, [6]), (8, 1, [30]), (8, 1, [-1]), (8, 1, [9.5])],
)
def test_trailing_refuses_windows_that_do_not_fit(window, keep, origins):
    with pytest.raises(ValueError, match="window|keep|origins"):
        trailing(vmd, np.ones(30), window, keep, origins)


def test_threads_are_safe_beside_torch_lightgbm_and_worker_processes():
    run_python(
        """
import joblib, lightgbm, numpy as np, torch
from helpers.kernels import emd, vmd
x = np.random.default_rng(0).standard_normal((64, 64))
for kernel in (vmd, emd):
    expected = kernel(x, threads=2)
    torch.ones(300, 300) @ torch.ones(300, 300)
    lightgbm.train({"verbose": -1, "num_threads": 2}, lightgbm.Dataset(x, x[:, 0]), 2)
    for backend in ("multiprocessing", "loky"):
        jobs = [joblib.delayed(kernel)(x, threads=2)] * 2
        assert all((result == expected).all() for result in joblib.Parallel(2, backend, timeout=120)(jobs))
"""
    )


def test_lanes_work_on_a_processor_without_wide_vectors():
    code = """
import numba, numpy as np
from helpers.kernels.lanes import pick, ramp, store, total
@numba.njit
def shuffle(out):
    store(out, 0, pick(ramp(10, 1), np.uint64(0x0001020304050707)))
    return total(ramp(0, 1)), ramp(0, 1) > 4.5
out = np.zeros(8)
print(*shuffle(out), *out.astype(int))
"""
    assert run_python(code, NUMBA_CPU_NAME="generic").split() == b"28.0 224 17 17 15 14 13 12 11 10".split()
