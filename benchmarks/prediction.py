"""The per-mode ridge beside scikit-learn and NumPy, and the whole atlas beside that one baseline."""

import shutil
import time

import numpy as np
from filament_tracer import flows
from filament_tracer.flows.clusters.workers import usable_cores
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.synthetic import SyntheticRun
from filament_tracer.tasks.prediction.data import (
    fit_scaling,
    input_channels,
    read_planes,
    split_frames,
    target_channels,
)
from filament_tracer.tasks.prediction.models.base import Context, Training
from filament_tracer.tasks.prediction.models.mode_ridge import ModeRidge
from filament_tracer.tasks.prediction.plan import DEFAULT_LAGS
from filament_tracer.tasks.prediction.ridge import PENALTIES, Factorisation
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

from .data import study_corpus, written
from .harness import Result, run_command, timed

TARGETS = ("Ne", "Te", "Pe")
"""The synthetic run has no heat flux, so Pe makes up the study's six targets."""
UNTUNED = SyntheticRun(nx=40, ny=8, nz=53, frames=420, fields=("Ne", "Te", "Pe", "phi"), seed=3)


def measure(work, quick):
    corpus = study_corpus(work, quick)
    reading, training = timed(_training, corpus)
    yield from _ridge(training, "a small run" if quick else "the study's size")

    untuned = work / "prediction-untuned.zarr"
    flows.ingest(written(work / "prediction-untuned", UNTUNED), untuned, fields=UNTUNED.fields)
    yield from _ridge(_training(untuned), "a short record, prime nz")

    with threadpool_limits(usable_cores()):
        baseline = len(DEFAULT_LAGS) * timed(_ridge_cv, training)[0]
    out = work / "prediction-results"
    shutil.rmtree(out, ignore_errors=True)
    line = ("predict", corpus, "--out", out, "--targets", ",".join(TARGETS))
    usage = run_command(*line)
    yield Result(
        f"predict: 8 models × 6 targets × {len(DEFAULT_LAGS)} lags and the camera study, start-up included",
        usage.wall,
        peer_name=f"RidgeCV alone, once, times {len(DEFAULT_LAGS)} lags",
        peer=baseline,
        floor=reading,
        target="less than the peer",
        met=usage.wall < baseline,
    )
    gigabytes = usage.peak_bytes / 1e9
    yield Result("predict: the largest process", gigabytes, "GB", target="under 1.5 GB", met=gigabytes < 1.5)
    yield Result("predict: a rerun with nothing changed", run_command(*line).wall)


def _training(path):
    corpus = open_corpus(path)
    frames = split_frames(len(corpus.frames)).training
    planes = (
        read_planes(corpus, fit_scaling(corpus, channels, frames), frames)
        for channels in (input_channels(corpus), target_channels(corpus, TARGETS))
    )
    return Training(*planes, Context())


def _ridge(training, case):
    """CPU time on one core. The quicker contestants get the best of three runs."""
    with threadpool_limits(1):
        ours, model = _best(lambda: ModeRidge().fit(training), 3)
        solving, solved = _best(lambda: _solve_per_penalty(training), 3)
        searching, searched = _best(lambda: _ridge_cv(training), 1)
    inputs, outputs = training.inputs.by_mode, training.targets.by_mode
    # A near-tie between two penalties may fall either way, so compare what the fits predict.
    _check(inputs @ model.state["weights"], inputs @ solved, 1e-2)
    for x, y, (penalty, weights) in zip(inputs, outputs, searched, strict=True):
        factors = Factorisation(x.conj().T @ x)
        _check(
            x @ factors.weights(x.conj().T @ y, factors.filters(penalty / factors.unit)), x @ weights, 1e-2
        )

    modes, samples, size = inputs.shape
    job = f"Ridge with penalty choice, {case}: {modes} modes, {samples} frames, {size} → {outputs.shape[-1]}"
    for name, peer, ratio in (("RidgeCV per mode", searching, 15), ("NumPy solve per penalty", solving, 4)):
        yield Result(job, ours, peer_name=name, peer=peer, target=f"{ratio}×", met=peer >= ratio * ours)


def _best(function, repeats):
    return min((timed(function, clock=time.process_time) for _ in range(repeats)), key=lambda run: run[0])


def _check(ours, theirs, tolerance):
    assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs), "the fits disagree"


def _ridge_cv(training):
    """Each mode's penalty and weights. scikit-learn has no complex ridge, so it gets the real form."""
    fits = []
    for x, y in zip(training.inputs.by_mode, training.targets.by_mode, strict=True):
        real = np.block([[x.real, -x.imag], [x.imag, x.real]])
        search = RidgeCV(PENALTIES * np.vdot(x, x).real / x.shape[1], fit_intercept=False)
        first, second = np.split(search.fit(real, np.vstack([y.real, y.imag])).coef_.T, 2)
        fits.append((search.alpha_, first + 1j * second))
    return fits


def _solve_per_penalty(training):
    """The same split, penalties and choice as ours. The Gram matrices are formed once, not once a penalty."""
    (fitting, validating), targets = training.inner_split(), len(training.targets.names)
    weights = []
    for x, y in zip(training.inputs.by_mode, training.targets.by_mode, strict=True):
        seen, wanted = (values - values[fitting].mean(axis=0) for values in (x, y))
        adjoint, identity = seen[fitting].conj().T, np.eye(x.shape[1], dtype=np.float32)
        gram, cross = adjoint @ seen[fitting], adjoint @ wanted[fitting]
        penalties = (PENALTIES * np.trace(gram).real / len(gram)).astype(np.float32)
        errors = []
        for penalty in penalties:
            error = seen[validating] @ np.linalg.solve(gram + penalty * identity, cross) - wanted[validating]
            errors.append((np.abs(error) ** 2).sum(axis=0).reshape(targets, -1).sum(axis=1))
        adjoint = x.conj().T
        gram, crosses = adjoint @ x, np.split(adjoint @ y, targets, axis=1)
        chosen = zip(penalties[np.argmin(errors, axis=0)], crosses, strict=True)
        weights.append(
            np.hstack([np.linalg.solve(gram + penalty * identity, cross) for penalty, cross in chosen])
        )
    return np.stack(weights)
