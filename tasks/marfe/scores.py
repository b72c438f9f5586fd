"""Every model's scores against every reference, with paired intervals over shots."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ...storage.shots.runs import runs
from ..events.scoring import Estimate, ShotBootstrap, auprc, auroc, ranked_counts, ratio, recall_at
from .baselines import FORECAST
from .inputs import Cleaner, alarms, is_observed
from .labelled import Shots
from .references import Reference

RANKINGS = {"auroc": auroc, "auprc": auprc, "recall_1": recall_at(0.01), "recall_5": recall_at(0.05)}
METRICS = (*RANKINGS, "onset_auroc", "growth_auroc", "warning_ms", "onsets_warned", "false_alarms")
BOUNDS = ("value", "low", "high")
FALSE_ALARM_RATES = np.geomspace(1e-3, 1, 61)
DRAWS = 1000
WARNING_HORIZONS = 2
"""An alarm warns of an onset only if it comes at most this many horizons before."""


@dataclass(frozen=True)
class Scorer:
    shots: Shots
    scores: Mapping[str, Mapping[int, np.ndarray]]
    """Per model, shot and cycle; NaN where no forecast is given, alike for all models."""
    thresholds: Mapping[str, float]
    cleaner: Cleaner
    horizon_ms: float
    rise: float
    seed: int

    def dataset(self, references: Mapping[str, Reference]) -> xr.Dataset:
        parts = [self._against(reference) for reference in references.values()]
        dataset = xr.concat(parts, "reference").assign_coords(reference=list(references))
        for variable in dataset.variables.values():
            variable.attrs["units"] = "1"
        for name in ("score", "lead"):
            dataset[name].attrs["units"] = "ms for warning_ms, otherwise 1"
        return dataset

    def _against(self, reference: Reference) -> xr.Dataset:
        shots = list(reference.areas)
        bootstrap = ShotBootstrap(len(shots), self.seed, DRAWS)
        present = [
            self.cleaner.smoothed(reference.areas[shot]) > self.cleaner.camera.min_area for shot in shots
        ]
        targets = [
            self.cleaner.worsening(reference.areas[shot], self.horizon_ms, self.rise) for shot in shots
        ]
        for shot, target, there in zip(shots, targets, present, strict=True):
            target[np.isnan(self.scores[FORECAST][shot]) | (there & reference.intervals_only)] = np.nan
        pooled = np.concatenate(targets)
        known = np.isfinite(pooled)

        estimates, curves = {}, []
        for model, per_shot in self.scores.items():
            scores = [per_shot[shot] for shot in shots]
            counts = np.array(
                [
                    self._alarm_counts(
                        score, self.thresholds[model], there, np.isfinite(reference.areas[shot])
                    )
                    for shot, score, there in zip(shots, scores, present, strict=True)
                ]
            )
            estimates[model] = [
                *_rankings(bootstrap, list(RANKINGS.values()), targets, scores, [True] * len(shots)),
                *_rankings(bootstrap, [auroc], targets, scores, [~there for there in present]),
                *_rankings(bootstrap, [auroc], targets, scores, present),
                bootstrap.of_sums(_quotient, counts[:, [0, 2]]),
                bootstrap.of_sums(_quotient, counts[:, [1, 2]], most=1),
                bootstrap.of_sums(_quotient, counts[:, [3, 4]]),
            ]
            ranked = ranked_counts(pooled[known], np.concatenate(scores)[known])
            curves.append([recall_at(rate)(ranked) for rate in FALSE_ALARM_RATES])
        leads = [
            [ours - theirs for ours, theirs in zip(estimates[FORECAST], row, strict=True)]
            for row in estimates.values()
        ]
        onsets = sum(there.any() for there in present)
        return xr.Dataset(
            {
                "score": (
                    ("model", "metric", "bound"),
                    [list(map(_bounds, row)) for row in estimates.values()],
                ),
                "lead": (("model", "metric", "bound"), [list(map(_bounds, row)) for row in leads]),
                "recall": (("model", "false_alarm_rate"), curves),
                "label_error": (("labels", "bound"), self._label_errors(reference, bootstrap)),
                "shots": len(shots),
                "marfe_shots": onsets,
                "cycles": known.sum(),
                "worsening_cycles": int(pooled[known].sum()),
            },
            {
                "model": list(self.scores),
                "metric": list(METRICS),
                "bound": list(BOUNDS),
                "false_alarm_rate": FALSE_ALARM_RATES,
                "labels": ["first", "refined", "ratio"],
            },
        )

    def _alarm_counts(
        self, score: np.ndarray, threshold: float, present: np.ndarray, assessed: np.ndarray
    ) -> list[float]:
        """Warning time, warned onsets, onsets; then alarms in a quiet shot, and quiet shots."""
        cycles = np.flatnonzero(np.isfinite(score))
        raised = alarms(score[cycles], threshold)
        if not present.any():
            return [0, 0, 0, len(runs(raised & assessed[cycles])), int(assessed[cycles].any())]
        lead = present.argmax() - cycles[raised]
        warning = lead[lead <= WARNING_HORIZONS * self.cleaner.cycles(self.horizon_ms)].max(initial=0)
        return [warning * self.cleaner.camera.cycle_ms, int(warning > 0), 1, 0, 0]

    def _label_errors(self, reference: Reference, bootstrap: ShotBootstrap) -> list[list[float]]:
        """The share of cycles that the first and the refined label get wrong, and the ratio of the two."""
        if not reference.independent:
            return [[np.nan] * 3] * 3
        counts = []
        for shot, area in reference.areas.items():
            known = is_observed(self.shots[shot]) & np.isfinite(area)
            observations, truth = self.shots[shot][known], area[known] > self.cleaner.camera.min_area
            labels = (self.cleaner.bright(observations), self.cleaner.label(observations))
            counts.append([*((label != truth).sum() for label in labels), known.sum()])
        return [
            _bounds(bootstrap.of_sums(_quotient, np.array(counts)[:, pair], most))
            for pair, most in (([0, 2], 1), ([1, 2], 1), ([1, 0], np.inf))
        ]


def _rankings(
    bootstrap: ShotBootstrap, statistics: list, targets: list, scores: list, where: list
) -> list[Estimate]:
    masks = [np.isfinite(target) & mask for target, mask in zip(targets, where, strict=True)]
    truths, ranked = (
        [part[mask] for part, mask in zip(parts, masks, strict=True)] for parts in (targets, scores)
    )
    return bootstrap.of_ranking(statistics, truths, ranked)


def _quotient(sums: np.ndarray) -> np.ndarray:
    return ratio(sums[..., 0], sums[..., 1])


def _bounds(estimate: Estimate) -> list[float]:
    return [estimate.value, *estimate.interval()]
