"""What a reader must know before trusting the scores."""

import numpy as np
import xarray as xr

from ..bootstrap import MIN_UNITS

OUTSIDE_SHARE = 0.1
LEAST_COVERAGE = 0.8


def self_checks(store: xr.Dataset) -> list[str]:
    warnings = []
    targets, models = store.target.values, store.model.values
    outside = store.outside_range.max("target").fillna(0).values
    for shares in np.unique(outside[outside.max(axis=1) > OUTSIDE_SHARE], axis=0):
        warnings.append(
            f"{', '.join(models[(outside == shares).all(axis=1)])} must extrapolate: in the worst input "
            f"field, {100 * shares[1]:.0f} % of held-out toroidal means and {100 * shares[0]:.0f} % of n ≠ 0 "
            "amplitudes lie outside the training range."
        )
    short = (store.blocks < MIN_UNITS).any("lag")
    unbanded = [
        f"{what} scores" + ("" if len(names) == len(targets) else f" of {', '.join(names)}")
        for part, what in (("pattern", "n ≠ 0"), ("all", "all-mode"))
        if len(names := targets[short.sel(part=part).values])
    ]
    if unbanded:
        warnings.append(
            f"The record is too short for error bands on the {' or the '.join(unbanded)}: the held-out "
            f"block holds under {MIN_UNITS} stretches of twice the decorrelation time."
        )
    sampled = {str(model): store.coverage.sel(model=model) for model in models if "coverage" in store}
    if "camera_coverage" in store:
        sampled["the camera window"] = store.camera_coverage
    least = {name: coverage.sel(interval=0.9).fillna(1).min().item() for name, coverage in sampled.items()}
    if narrow := [f"{name} ({100 * share:.0f} %)" for name, share in least.items() if share < LEAST_COVERAGE]:
        warnings.append(
            f"On some target, the 90 % intervals of {', '.join(narrow)} cover too few held-out cells. "
            "Their sampled spreads and peaks understate the errors."
        )
    constant = store.target_rms.values == 0
    if constant.any():
        warnings.append(f"{', '.join(targets[constant])} never changed during training, so has no score.")
    for model in models[store.skill.isel(target=~constant).isnull().all(["target", "lag"]).values]:
        warnings.append(f"{model} has no score: it was fitted at no lag, or its predictions are not finite.")
    if not store.inside_wall.all():
        warnings.append(
            f"{int((store.inside_wall == 0).sum('x').max())} of a plate's {store.sizes['x']} SOL rows reach "
            "outside the wall, so the headline scores are also given without them, and peaks leave them out."
        )
    return warnings
