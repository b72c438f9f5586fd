"""The registered rules: when a challenger wins, and when its defeat counts."""

from typing import TYPE_CHECKING

import numpy as np

from ...bootstrap import MIN_UNITS, interval, time_blocks
from ...prediction.scores import bootstrap_moments, correlation

if TYPE_CHECKING:
    from .settings import PilotSettings

WINS, NO_WIN, INCONCLUSIVE, FAILED = "wins", "does not win", "inconclusive", "failed"
RULES = ("registered", "strict")
LATE_SHARE = 0.3
ROUNDING = 1e-6
"""A difference below this is float32 rounding, as when the residual challenger adds nothing to ridge."""


def levels(targets: int) -> tuple[float, float]:
    """The bands of `RULES`: 16-84 %, and 95 % with Bonferroni's correction."""
    return 0.68, 1 - 0.05 / targets


def describe_rules(settings: "PilotSettings") -> dict[str, str]:
    return {
        "question": "From the midplane plane at one instant, does a challenger predict the aligned plates at "
        "that instant better than one ridge per toroidal mode?",
        "split": f"The first 65 % of the pinned frames train, {settings.gap} are dropped, and the rest are "
        "scored as two chronological halves, after all training has ended.",
        "metric": "Correlation over all modes, pooled over SOL rows, z and frames, averaged over seed(s) "
        f"{', '.join(map(str, settings.seed_list))}.",
        "decision": "A challenger wins on a target when the 16-84 % band of its paired difference from ridge "
        f"is above zero on both halves, from {settings.draws} draws of up to {settings.blocks} time blocks. "
        "The outcome is also given at 95 %, with Bonferroni's correction for the number of targets.",
        "convergence": f"Every seed took at least {settings.convergence_steps} optimiser steps, finished "
        "its schedule, and lowered its best validation loss by less than "
        f"{100 * settings.convergence_tolerance:g} % in the last {100 * LATE_SHARE:g} % of it.",
        "inconclusive": f"When a half holds fewer than {MIN_UNITS} blocks, or when a challenger that does "
        "not win has not converged.",
    }


def late_improvement(progress: np.ndarray, validation_loss: np.ndarray) -> float:
    """The share by which the best validation loss fell in the last part of the schedule."""
    before = validation_loss[progress <= 1 - LATE_SHARE + 1e-9].min()
    return float(1 - validation_loss.min() / before) if before > 0 else 0.0


def has_converged(steps: int, progress: float, improvement: float, settings: "PilotSettings") -> bool:
    finished = steps >= settings.convergence_steps and progress > 0.98
    return finished and improvement < settings.convergence_tolerance


def difference_bands(
    challenger: np.ndarray, ridge: np.ndarray, decorrelation: float, settings: "PilotSettings"
) -> np.ndarray:
    """Bands (rule, 2, target) of the seeds' mean correlation minus ridge's; NaN under five blocks.

    The moments are (seed, frame, target, 6) and (frame, target, 6).
    """
    edges = time_blocks(len(ridge), decorrelation, settings.blocks)
    blocks = np.add.reduceat(np.stack([ridge, *challenger], axis=1), edges[:-1], axis=0)
    replicates, count = bootstrap_moments(blocks, 0, settings.seed, settings.draws)
    scores = correlation(replicates)
    differences = scores[:, 1:].mean(axis=1) - scores[:, 0]
    return np.stack([interval(differences, count, level) for level in levels(ridge.shape[1])])


def outcome(lower_edges: np.ndarray, blocks: tuple[int, int], converged: bool) -> tuple[str, str]:
    """One target's outcome and its reason, from the band's lower edge on each half."""
    if min(blocks) < MIN_UNITS:
        return INCONCLUSIVE, f"a half holds fewer than {MIN_UNITS} independent blocks"
    if np.isnan(lower_edges).any():
        return INCONCLUSIVE, "the target or a prediction does not vary"
    above = int((lower_edges > ROUNDING).sum())
    reason = f"the band is above zero on {('neither half', 'one half only', 'both halves')[above]}"
    if above == 2:
        return WINS, reason
    return (NO_WIN, reason) if converged else (INCONCLUSIVE, f"{reason}, but training has not converged")
