import numpy as np
import pytest
from filament_tracer.tasks.marfe.inputs import Cleaner, is_observed
from filament_tracer.tasks.marfe.observer import GREENWALD, STATUS, observe
from filament_tracer.tasks.marfe.refinement import COLUMNS, NotFittableError, fit_refinement, youden_threshold
from filament_tracer.tasks.marfe.synthetic import synthetic_shot
from marfe_support import camera
from scipy.stats import multivariate_normal

QUIET, MARFE = np.array([2e19, 1200, 0.4, 0.2]), np.array([4e19, 500, 0.85, 0.35])
SPREAD = np.array([4e18, 120, 0.07, 0.05])


def table_of(features):
    table = np.zeros((len(features), STATUS + 1))
    table[:, COLUMNS] = features
    return table


@pytest.fixture(scope="module")
def planted():
    """Two Gaussians, where a tenth of the quiet cycles are bright too."""
    random = np.random.default_rng(0)
    truth = np.arange(4000) < 600
    spread = np.where(truth[:, None], SPREAD / 2, SPREAD)
    table = table_of(random.normal(np.where(truth[:, None], MARFE, QUIET), spread))
    bright = truth | (random.random(4000) < 0.1)
    return table, truth, bright, fit_refinement(table, bright)


def test_youden_threshold_is_the_best_of_all_cuts():
    random = np.random.default_rng(0)
    label = random.random(300) < 0.3
    score = (random.normal(size=300) + label).round(1)
    gains = {cut: (score[label] >= cut).mean() - (score[~label] >= cut).mean() for cut in score}
    cut, gain = youden_threshold(score, label)
    assert gain == pytest.approx(max(gains.values())) == gains[cut]


def test_em_recovers_the_planted_components_from_noisy_labels(planted):
    table, truth, _, fit = planted
    assert np.abs((fit.means * fit.scale + fit.centre - [QUIET, MARFE]) / SPREAD).max() < 0.1
    assert ((fit.posterior(table) > 0.5) != truth).mean() < 0.002


def test_the_e_step_is_bayes_rule_with_each_samples_own_prior(planted):
    table, _, _, fit = planted
    standard, prior = (table[:, COLUMNS] - fit.centre) / fit.scale, fit.prior(table)
    quiet, marfe = (
        multivariate_normal(*moments).logpdf(standard)
        for moments in zip(fit.means, fit.covariances, strict=True)
    )
    assert np.diff(fit.log_joint(table), axis=0)[0] == pytest.approx(
        marfe - quiet + np.log(prior / (1 - prior))
    )


def test_a_marfe_beyond_those_fitted_on_is_not_vetoed(planted):
    extremes = table_of([[2e20, 500, 0.85, 0.35], [4e19, 20, 1.8, 0.35], [4e19, 500, 0.85, 5.0]])
    assert (planted[3].posterior(extremes) > 0.99).all()


def test_light_that_ignores_the_plasma_is_not_fitted(planted):
    table, truth, bright, _ = planted
    with pytest.raises(NotFittableError, match="neither denser nor colder"):
        fit_refinement(table[~truth], bright[~truth])
    with pytest.raises(NotFittableError, match="0 bright"):
        fit_refinement(table, bright & False)


def observed(seed, count):
    shots = [synthetic_shot(seed, index) for index in range(count)]
    tables = [observe(shot.cycles(), camera()) for shot in shots]
    dense_and_quiet = [
        np.nanmax(t[:, GREENWALD]) > 0.7 and not s.true_area.any() for s, t in zip(shots, tables, strict=True)
    ]
    assert any(dense_and_quiet)
    table, truth = np.concatenate(tables), np.concatenate([shot.true_area for shot in shots]) > 0.01
    return table[is_observed(table)], truth[is_observed(table)]


def test_em_at_least_halves_the_label_error_on_an_unseen_seed():
    raw = Cleaner(camera(), None)
    training, _ = observed(11, 20)
    refined = Cleaner(camera(), fit_refinement(training, raw.bright(training)))
    table, truth = observed(12, 20)
    assert (refined.label(table) != truth).mean() < (raw.label(table) != truth).mean() / 2
    assert not (refined.label(table) & ~raw.label(table)).any()
