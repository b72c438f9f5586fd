"""Grades labellers against a reference on the same shots, beside always-present and the rule."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...storage.labels import RULE, State
from .bins import UNASSESSED, Track
from .scoring import (
    Estimate,
    ShotBootstrap,
    auprc,
    auroc,
    confusion,
    f1,
    match_events,
    precision,
    ratio,
    recall,
)
from .settings import GradingSettings

ALWAYS = "always present"
TREATMENTS = {
    "left out": (State.ABSENT, State.PRESENT),
    "as absent": (State.ABSENT, State.PRESENT, State.UNCERTAIN),
}
"""The two ways to treat the reference's uncertain time, and the states that each scores."""
SCORES = ("f1", "precision", "recall", "event_f1", "auroc", "auprc", "f1_minus_always", "f1_minus_rule")


def grade(
    reference: Sequence[Track], sources: Mapping[str, Sequence[Track]], settings: GradingSettings
) -> Iterator[dict[str, Any]]:
    """One record per treatment and source. Every sequence has one track per shot, in the same order."""
    sources = {**sources, ALWAYS: [_always_present(truth) for truth in reference]}
    counts_singles = any(len(truth.singles) for truth in reference)
    for treatment, scored_states in TREATMENTS.items():
        scored = [np.isin(truth.states, scored_states) for truth in reference]
        # A shot with nothing to score would only inflate the number of independent shots.
        shots = [shot for shot, bins in enumerate(scored) if bins.any()]
        if not shots:
            continue
        truths = [reference[shot].states[scored[shot]] == State.PRESENT for shot in shots]
        bins, positives = sum(map(len, truths)), int(sum(map(np.sum, truths)))
        bootstrap = ShotBootstrap(len(shots), settings.seed)
        estimates: dict[str, dict[str, Estimate]] = {}
        facts = {}
        for name, tracks in sources.items():
            states = [tracks[shot].states[scored[shot]] for shot in shots]
            counts = np.array([confusion(t, s == State.PRESENT) for t, s in zip(truths, states, strict=True)])
            estimates[name] = found = {"recall": bootstrap.of_sums(recall, counts, most=1)}
            if positives < bins:  # with no negatives, calling everything would be perfect
                found |= {
                    "f1": bootstrap.of_sums(f1, counts, most=1),
                    "precision": bootstrap.of_sums(precision, counts, most=1),
                }
                ranks = [tracks[shot].ranks[scored[shot]] for shot in shots]
                found["auroc"], found["auprc"] = bootstrap.of_ranking([auroc, auprc], truths, ranks)
                if name != ALWAYS and (not counts_singles or any(len(part.singles) for part in tracks)):
                    events = [
                        _events(reference[s], tracks[s], scored[s], counts_singles, settings) for s in shots
                    ]
                    found["event_f1"] = bootstrap.of_sums(f1, np.array(events), most=1)
            decided = np.isin(np.concatenate(states), (State.ABSENT, State.PRESENT))
            facts[name] = dict(zip(("tp", "fp", "fn", "tn"), counts.sum(0).tolist(), strict=True))
            facts[name]["coverage"] = float(ratio(np.array(decided.sum()), np.array(bins)))
        for name, found in estimates.items():
            for score, baseline in (("f1_minus_always", ALWAYS), ("f1_minus_rule", RULE)):
                if "f1" in found and baseline in estimates and name != baseline:
                    found[score] = found["f1"] - estimates[baseline]["f1"]
            yield (
                {"source": name, "uncertain": treatment, "shots": len(shots), "bins": bins}
                | facts[name]
                | _numbers(found)
                | {"event_kind": "single events" if counts_singles else "onsets"}
            )


def _numbers(estimates: dict[str, Estimate]) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for score in SCORES:
        estimate = estimates.get(score)
        values = (estimate.value, *estimate.interval()) if estimate else (np.nan,) * 3
        numbers |= dict(zip((score, f"{score}_low", f"{score}_high"), values, strict=True))
    return numbers | {"undefined_replicates": estimates["f1"].undefined if "f1" in estimates else 0}


def _always_present(like: Track) -> Track:
    ones, nothing = np.ones(like.grid.count, np.int8), np.zeros(0)
    return Track(like.grid, ones * State.PRESENT, ones, nothing, nothing, ones.astype(bool))


def _events(
    truth: Track, called: Track, scored: np.ndarray, singles: bool, settings: GradingSettings
) -> list[int]:
    """Hits, false alarms and misses. A stray detection is excused where the reference could not say."""
    grid = truth.grid
    if singles:
        real, detected, tolerance = truth.singles, called.singles, settings.single_tolerance_ms
        scored = scored & ~truth.uncounted
    else:
        real, detected, tolerance = truth.onsets, called.onsets, settings.onset_tolerance_ms
        # The first marked bin of a partial review is the edge of its window.
        real = real[[truth.states[grid.touched(time, time).start - 1] != UNASSESSED for time in real]]
    matched = match_events(real, detected, tolerance)
    strays = sum(bool(scored[grid.touched(t - tolerance, t + tolerance)].all()) for t in detected[~matched])
    return [int(matched.sum()), strays, len(real) - int(matched.sum())]
