"""Agreement with the libraries that define the default rules, as a share of the signal's largest value."""

import numpy as np
import pytest
from PyEMD import EMD
from vmdpy import VMD

from helpers.kernels import eemd, emd, vmd

TOLERANCE = 1e-9


def signals(n, seed=0):
    """Noise, a walk, tones on a trend, and skewed whole numbers with plateaus, as a monitor reports them."""
    rng = np.random.default_rng([n, seed])
    noise, t = rng.standard_normal((4, n)), np.arange(n)
    tones = np.sin(t / 1.7) + 2 * np.sin(t / 9.1) + t / n + 0.01 * noise[2]
    readings = (8 * np.exp(np.convolve(noise[3], 0.3 * 0.9**t)[:n])).round()
    return np.array([noise[0], noise[1].cumsum(), tones, readings])


def pyemd(signal, modes=9):
    peer = EMD()
    with np.errstate(all="ignore"):
        peer.emd(signal, max_imf=modes - 1)
    return np.vstack([peer.imfs, np.zeros((modes - 1 - len(peer.imfs), len(signal))), peer.residue])


def assert_agree(ours, theirs, signal):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=TOLERANCE * np.abs(signal).max())


@pytest.mark.parametrize(
    ("n", "modes", "alpha", "tol", "scale"),
    [
        (10, 9, 2000, 1e-7, 1),
        (64, 9, 2000, 1e-7, 1),
        (64, 9, 2000, 1e-7, 0.01),
        (90, 1, 2000, 1e-7, 1),
        (126, 4, 50, 1e-3, 100),
        (256, 9, 2000, 1e-7, 100),
        (1000, 3, 2000, 1e-7, 1),
    ],
)
def test_vmd_agrees_with_vmdpy(n, modes, alpha, tol, scale):
    batch = scale * signals(n)
    for signal, ours in zip(batch, vmd(batch, modes, alpha, tol)):
        assert_agree(ours, VMD(signal, alpha, 0, modes, 0, 1, tol)[0], signal)


@pytest.mark.parametrize(("n", "modes", "scale"), [(64, 9, 0.002), (101, 3, 1), (256, 9, 100), (1001, 12, 1)])
def test_emd_agrees_with_pyemd(n, modes, scale):
    batch = scale * signals(n)
    for signal, ours in zip(batch, emd(batch, modes)):
        assert_agree(ours, pyemd(signal, modes), signal)


def test_emd_agrees_with_pyemd_on_short_signals_where_the_ends_decide():
    for n in range(5, 45):
        for seed in range(3):
            batch = signals(n, seed)
            for signal, ours in zip(batch, emd(batch, 2 + 2 * seed)):
                assert_agree(ours, pyemd(signal, 2 + 2 * seed), signal)


@pytest.mark.parametrize("complementary", [False, True])
def test_eemd_is_the_mean_of_pyemd_over_the_same_noise(complementary):
    batch = signals(80)
    draws = 0.3 * np.random.default_rng(7).standard_normal((4, 80))
    draws = [*draws, *-draws] if complementary else draws
    for signal, ours in zip(batch, eemd(batch, trials=4, noise=0.3, seed=7, complementary=complementary)):
        theirs = np.mean([pyemd(signal + signal.std() * draw) for draw in draws], axis=0)
        assert_agree(ours[:-1], theirs[:-1], signal)
