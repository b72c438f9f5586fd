"""The pilot's blocks of work: training one challenger with one seed on one run, and later scoring it."""

import json
import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from ....storage.files import BusyError, atomic, exclusive, write_atomically
from ...arrays import Device
from ...prediction.controls import EQUIVARIANCE_FRAMES, equivariance_error, null_moments, null_shifts
from ...prediction.models.base import Context, Model, Training, predict_planes
from ...prediction.models.mode_ridge import ModeRidge
from ...prediction.scores import correlation, score_sums
from ..challenger import Challenger
from ..options import RIDGE
from ..requirement import TrainingError
from .budget import SILENCE, TICK, Allowance
from .pinned import PilotData, PinnedRun, reopen
from .settings import PilotSettings

if TYPE_CHECKING:
    from ..trainer import History

MOVIE_FRAMES = 48
WORTH_COMPILING = 1800
"""Seconds of budget from which a minute or two of compiling can be spared on a GPU."""


@dataclass(frozen=True)
class Status:
    """What a job tells the driver, and what remains of its training."""

    steps: int = 0
    epochs: float = 0.0
    progress: float = 0.0
    scoring_seconds: float = 0.0
    device: str = "cpu"
    check_progress: list[float] = field(default_factory=list)
    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    run: PinnedRun
    model: str
    seed: int
    settings: PilotSettings
    out: Path
    folder: Path
    attempt: int = 0
    device: Device = "cpu"

    @property
    def label(self) -> str:
        return f"{self.run.name}, {self.model}, seed {self.seed}"

    @property
    def is_challenger(self) -> bool:
        return self.model != RIDGE

    @property
    def weights(self) -> Path:
        """Exists once training has ended."""
        return self.folder / "weights.npz"

    @property
    def status(self) -> Status:
        path = self.folder / "status.json"
        return Status(**json.loads(path.read_bytes())) if path.exists() else Status()

    def is_running(self) -> bool:
        try:
            with exclusive(self.weights):
                return False
        except BusyError:
            return True

    def data(self) -> PilotData:
        return reopen(self.run, self.settings, self.out)[1]

    def training(self, data: PilotData) -> Training:
        criterion = "correlation" if self.settings.preset == "study" else "error"
        return Training(
            *data.training(), Context(self.settings.gap, criterion, self.seed, "cpu", data.corpus.geometry)
        )

    def challenger(self) -> Challenger:
        import torch

        torch.set_num_threads(self.settings.threads)
        return Challenger(self.model, self.settings.fit_options, "cuda" if self.device == "cuda" else "cpu")


class _Reporter:
    """Follows one job's training, and publishes its status."""

    def __init__(self, job: Job, training: Training, reading_seconds: float) -> None:
        self.job, self.reading_seconds, self.progress, self.written = job, reading_seconds, 0.0, -math.inf
        fitting, validating = (len(training.inputs[part]) for part in training.inner_split())
        self.steps_per_epoch = math.ceil(fitting / job.settings.batch_size)
        self.validations_to_score = (job.run.held_out_frames + 2 * EQUIVARIANCE_FRAMES) / validating

    def __call__(self, history: "History") -> None:
        self.progress = history.progress
        if history.finished or time.monotonic() - self.written > TICK:
            status = Status(
                history.step,
                history.step / self.steps_per_epoch,
                history.progress,
                2 * self.reading_seconds + self.validations_to_score * history.check_seconds,
                self.job.device,
                history.progresses,
                history.training_loss,
                history.validation_loss,
            )
            write_atomically(self.job.folder / "status.json", json.dumps(asdict(status)))
            self.written = time.monotonic()


def train_job(job: Job) -> None:
    """Train, or go on training, from the training block alone. Starting it twice is safe."""
    budget, checkpoint = job.settings.seconds, job.folder / "checkpoint.safetensors"
    no_time = TrainingError("The budget left it no time to train. Register a larger --budget, or fewer jobs.")
    with exclusive(job.weights, wait=budget + SILENCE):
        if job.weights.exists():
            return
        allowance = Allowance(job.folder.parent, budget, job.attempt)
        if allowance.seconds_left(0) <= 0 and not checkpoint.exists():
            raise no_time
        start = time.monotonic()
        training = job.training(job.data())
        reporter = _Reporter(job, training, time.monotonic() - start)
        state, history = job.challenger().train(
            training,
            compiled=job.device == "cuda" and allowance.seconds_left(0) > WORTH_COMPILING,
            seconds_left=lambda: allowance.seconds_left(reporter.progress),
            checkpoint=checkpoint,
            watch=reporter,
        )
        if not history.step:
            raise no_time
        reporter(history)
        with atomic(job.weights) as temporary:
            np.savez(temporary, allow_pickle=False, **state)
        for leftover in (checkpoint, *job.folder.glob(".tmp-*")):
            leftover.unlink(missing_ok=True)


@dataclass(frozen=True)
class Scoring:
    """One model on the held-out block. Moments end in the axis that `correlation` and `skill` take."""

    by_frame: np.ndarray
    """(frame, part, target, 6), for all modes and for n ≠ 0."""
    by_mode: np.ndarray
    by_row: np.ndarray
    null: np.ndarray
    """(shift, target): the correlation with the inputs turned round in time."""
    equivariance: np.ndarray
    frames: np.ndarray
    """The prediction of the movie's frames; for later seeds, none."""
    truth: np.ndarray
    """The movie's frames themselves; only ridge's scoring carries them."""

    @classmethod
    def of(cls, model: Model, job: Job, data: PilotData) -> Self:
        inputs, truth = data.held_out()
        prediction = predict_planes(model, inputs, truth.names)
        sums = score_sums(truth, prediction)
        by_frame = np.stack([sums.moments("all"), sums.moments("pattern")], axis=1)
        study = job.settings.preset == "study"
        shifts, far = null_shifts(len(truth), job.run.decorrelation_frames, 0, study)
        shown, none = movie_frames(len(truth)), np.empty(0)
        return cls(
            by_frame,
            sums.mode_moments().sum(axis=0),
            sums.row_moments().sum(axis=0),
            correlation(null_moments(truth, prediction, by_frame[:, 0].sum(axis=0), shifts[far])),
            equivariance_error(model, inputs, truth.names),
            prediction[shown].values if job.seed == job.settings.seed else none,
            truth[shown].values if job.model == RIDGE else none,
        )


def movie_frames(count: int) -> slice:
    return slice(0, count, math.ceil(count / MOVIE_FRAMES))


def score_job(job: Job) -> Scoring:
    data = job.data()
    if job.model == RIDGE:
        return Scoring.of(ModeRidge().fit(job.training(data)), job, data)
    with np.load(job.weights) as saved:
        return Scoring.of(job.challenger().with_state(dict(saved)), job, data)
