"""Nulls fire, and bands cover, as often as they claim.

Each study has 40 planes drawn independently, so a few seeds give hundreds of trials.
"""

import numpy as np
import pytest
import xarray as xr
from connection_support import analyse, coherent, native, noise
from corpus_support import simple_geometry

LONG = simple_geometry(3, 41, 7, x_separatrix=0)
THREE_PLANES = simple_geometry(3, 3, 7, x_separatrix=0)
KEPT = [
    "zero_lag_p",
    "peak_p",
    "verdict",
    *(f"{name}_interval" for name in ("zero_lag", "peak", "best_lag", "speed")),
]


def trials(make, seeds, geometry=LONG, **options):
    stores = [
        analyse(native(make(seed), geometry), geometry, bands="5", **options)[KEPT] for seed in range(seeds)
    ]
    return xr.concat(stores, "field").drop_sel(y=geometry.y_midplane)


def rate(p):
    return (p <= 0.05).sum(["field", "y"]).values / p.count(["field", "y"]).values


def coverage(interval, truth):
    low, high = interval.sel(bound="low"), interval.sel(bound="high")
    return (
        ((low <= truth) & (truth <= high))
        .where(low.notnull())
        .mean([d for d in low.dims if d != "level"])
        .values
    )


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        (230, {}),
        pytest.param(120, {}, marks=pytest.mark.system),
        pytest.param(900, {}, marks=pytest.mark.system),
        pytest.param(400, {"lag_window": 10}, marks=pytest.mark.system),
    ],
)
def test_five_percent_tests_fire_on_about_five_percent_of_independent_drifting_noise(frames, options):
    found = trials(lambda seed: coherent(seed, frames, LONG, 0, memory=0.85, drift=0.7), 8, **options)
    for p in (found.zero_lag_p, found.peak_p):
        assert 0.02 < rate(p).mean() < 0.075
        assert rate(p).max() < 0.1
    assert not found.verdict.isin(["simultaneous", "propagating"]).any()


@pytest.mark.system
def test_bursts_that_all_planes_share_are_not_a_connection():
    def bursting(seed):
        envelope = np.exp(0.7 * noise(99 + seed, (400, 1, 1, 1), 0.9))
        return coherent(seed, 400, LONG, 0, memory=0.6, drift=0.7) * envelope

    found = trials(bursting, 8)
    assert rate(found.zero_lag_p).max() < 0.1
    assert rate(found.peak_p).max() < 0.1


@pytest.mark.system
def test_a_weak_slow_part_loosens_the_tests_as_documented_but_makes_no_connection():
    def two_memories(seed):
        fast = coherent(seed, 900, LONG, 0, memory=0.6, drift=0.7)
        return 0.7**0.5 * fast + 0.3**0.5 * coherent(seed + 50, 900, LONG, 0, memory=0.997)

    found = trials(two_memories, 6)
    assert max(rate(found.zero_lag_p).max(), rate(found.peak_p).max()) < 0.15
    assert coverage(found.zero_lag_interval, 0)[1] > 0.8
    assert not found.verdict.isin(["simultaneous", "propagating"]).any()


@pytest.mark.system
def test_independent_oscillations_of_one_frequency_are_not_a_connection():
    def ringing(seed):
        first, second = (coherent(seed + offset, 230, LONG, 0, memory=0.95)[:, :1] for offset in (0, 50))
        angle = 2 * np.pi * np.arange(230)[:, None, None, None] / 16
        return np.repeat(first * np.cos(angle) + second * np.sin(angle), 3, axis=1)

    found = trials(ringing, 6)
    assert max(rate(found.zero_lag_p).max(), rate(found.peak_p).max()) < 0.1


@pytest.mark.system
def test_a_corpus_of_three_planes_of_noise_is_seldom_called_connected():
    found = trials(lambda seed: coherent(seed, 230, THREE_PLANES, 0, memory=0.8, drift=0.7), 50, THREE_PLANES)
    assert 0.015 < rate(found.peak_p).mean() < 0.08
    assert found.verdict.isin(["simultaneous", "propagating"]).mean() <= 0.01
    assert (found.verdict == "not connected").mean() > 0.9


def test_bands_cover_a_planted_correlation_and_lag():
    found = trials(lambda seed: coherent(seed, 300, LONG, 0.5, memory=0.8, drift=0.7), 8)
    assert coverage(found.zero_lag_interval, 0.5) == pytest.approx([0.68, 0.95], abs=0.045)
    assert coverage(found.peak_interval, 0.5) == pytest.approx([0.68, 0.95], abs=0.06)
    assert coverage(found.best_lag_interval, 0) == pytest.approx([0.70, 0.96], abs=0.06)


@pytest.mark.system
def test_bands_cover_a_planted_speed():
    geometry = simple_geometry(3, 5, 7, x_separatrix=0)
    found = trials(lambda seed: coherent(seed, 520, geometry, 0.6, [8, 4, 0, 4, 8], drift=0.7), 40, geometry)
    assert (found.verdict == "propagating").mean() > 0.95
    narrow, wide = coverage(found.speed_interval, 1 / (4 * 2e-6))
    assert 0.6 < narrow < 0.85
    assert wide > 0.91
