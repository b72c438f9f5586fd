"""The one trainer: AdamW on a one-cycle schedule that always finishes annealing, within any time limit.

Batches and augmentations depend on the seed and the step alone, so training that resumes from a checkpoint
continues exactly as it would have.
"""

import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ...storage.errors import InputError
from .requirement import TrainingError
from .weights import load_tensors, save_tensors

Loss = Callable[[nn.Module, np.ndarray, np.random.Generator], Tensor]
"""The mean loss of a model on the samples with these indices. Draw augmentations from the generator."""

WARM_UP = 0.1
_GLOBAL_GENERATOR = threading.RLock()


@dataclass(frozen=True)
class Recipe:
    samples: int
    epochs: int
    batch_size: int = 16
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    seed: int = 0
    checks: int = 40
    """How many times, evenly through the schedule, the losses are recorded and the model is validated."""
    patience: int | None = None
    """Stop after this many checks without a better validation loss."""

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.samples / self.batch_size)

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def batch(self, step: int) -> np.ndarray:
        """Each epoch visits every sample; its last batch wraps round, so that all have one size."""
        epoch, position = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([self.seed, 0, epoch]).permutation(self.samples)
        size = min(self.batch_size, self.samples)
        return order.take(np.arange(position * size, (position + 1) * size), mode="wrap")


@dataclass
class History:
    """How far training has come. The lists have one entry per check, from the untrained model on."""

    step: int = 0
    progress: float = 0.0
    """The position in the schedule, from 0 to 1. It runs ahead of the steps when time is short."""
    steps: list[int] = field(default_factory=list)
    progresses: list[float] = field(default_factory=list)
    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    best_check: int = 0
    loss_since_check: float = 0.0
    finished: bool = False
    check_seconds: float = 0.0
    """How long the latest validation took."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Build a network inside this block to get the same initial weights each time, even among threads."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def one_cycle(progress: float) -> float:
    """The learning rate, as a share of its peak: a linear rise, then half a cosine down to zero."""
    if progress < WARM_UP:
        return 0.04 + 0.96 * progress / WARM_UP
    return (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


def train(
    model: nn.Module,
    loss: Loss,
    recipe: Recipe,
    *,
    validate: Callable[[nn.Module], float] | None = None,
    seconds_left: Callable[[], float] = lambda: math.inf,
    checkpoint: Path | None = None,
    checkpoint_every: float = 30.0,
    watch: Callable[[History], None] = lambda _: None,
) -> History:
    """Train `model` in place, on the device that holds it, and leave it in evaluation mode.

    With `validate` (lower is better; called without gradients) the model ends with its best weights.
    If the steps do not fit in `seconds_left()`, the rest of the schedule is squeezed into those that do.
    Training resumes from `checkpoint` where that exists. `watch` is called first, and after every step.
    """
    state = _State(model, recipe, validate)
    if checkpoint and checkpoint.exists():
        state.load(checkpoint)
    history, pace = state.history, _Pace()
    began = saved = time.monotonic()
    with _named_memory_errors(recipe):
        if not history.steps:
            state.check()
        watch(history)
        while not history.finished:
            steps_left = min(recipe.steps - history.step, pace.steps_within(seconds_left()))
            if steps_left >= 1:
                state.advance(loss, steps_left)
            history.finished = steps_left <= 1
            if history.finished or history.progress * recipe.checks >= len(history.steps):
                state.check()
            interval = min(checkpoint_every, max((saved - began) / 4, 1))  # a kill loses a small share
            if checkpoint and (history.finished or time.monotonic() - saved >= interval):
                state.save(checkpoint)
                saved = time.monotonic()
            watch(history)
    if validate:
        model.load_state_dict(state.best)
    model.eval()
    return history


class _Pace:
    """Seconds per step: the mean, checks and checkpoints included, or the recent median after a slowdown."""

    def __init__(self) -> None:
        self.recent: deque[float] = deque(maxlen=9)
        self.steps, self.total, self.last = -2, 0.0, 0.0  # the first step compiles, so it is left out

    def steps_within(self, seconds: float) -> float:
        now = time.monotonic()
        taken, self.last = now - self.last, now
        self.steps += 1
        if self.steps <= 0:
            return math.inf if seconds > 0 else 0
        self.recent.append(taken)
        self.total += taken
        return seconds / max(self.total / self.steps, statistics.median(self.recent))


class _State:
    """All that a checkpoint holds, and the two things that change it: a step and a check."""

    def __init__(
        self, model: nn.Module, recipe: Recipe, validate: Callable[[nn.Module], float] | None
    ) -> None:
        self.model, self.recipe, self.validate = model.train(), recipe, validate
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimiser = torch.optim.AdamW(self.parameters, weight_decay=recipe.weight_decay, fused=True)
        self.history = History()
        self.best: dict[str, Tensor] = {}
        with _GLOBAL_GENERATOR:
            torch.manual_seed(recipe.seed)  # for dropout

    def advance(self, loss: Loss, steps_left: float) -> None:
        recipe, history = self.recipe, self.history
        stride = (1 - history.progress) / steps_left
        self.optimiser.param_groups[0]["lr"] = recipe.learning_rate * one_cycle(history.progress + stride / 2)
        draws = np.random.default_rng([recipe.seed, 1, history.step])
        self.optimiser.zero_grad()
        value = loss(self.model, recipe.batch(history.step), draws)
        value.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        self.optimiser.step()
        history.loss_since_check += self._finite(value.item(), "training")
        history.step += 1
        history.progress += stride

    def check(self) -> None:
        history = self.history
        taken = history.step - (history.steps[-1] if history.steps else 0)
        if history.steps and not taken:
            return
        history.steps.append(history.step)
        history.progresses.append(history.progress)
        history.training_loss.append(history.loss_since_check / taken if taken else math.nan)
        history.loss_since_check = 0.0
        if not self.validate:
            return
        start = time.monotonic()
        with torch.no_grad():
            value = self._finite(float(self.validate(self.model.eval())), "validation")
        history.check_seconds = time.monotonic() - start
        self.model.train()
        if value < min(history.validation_loss, default=math.inf):
            history.best_check = len(history.validation_loss)
            self.best = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        history.validation_loss.append(value)
        waited = len(history.validation_loss) - 1 - history.best_check
        history.finished |= waited >= (self.recipe.patience or math.inf)

    def _finite(self, value: float, which: str) -> float:
        if not math.isfinite(value):
            raise TrainingError(
                f"The {which} loss became {value} at step {self.history.step}. "
                f"Lower the learning rate from {self.recipe.learning_rate:g}, or check the data."
            )
        return value

    def save(self, path: Path) -> None:
        groups = {
            "model": self.model.state_dict(),
            "best": self.best,
            "random": {"cpu": torch.get_rng_state()},
        }
        groups |= {str(index): moments for index, moments in self.optimiser.state_dict()["state"].items()}
        tensors = {f"{group}/{name}": tensor for group in groups for name, tensor in groups[group].items()}
        save_tensors(path, tensors, {"recipe": asdict(self.recipe), "history": asdict(self.history)})

    def load(self, path: Path) -> None:
        tensors, details = load_tensors(path)
        if details["recipe"] != asdict(self.recipe):
            raise InputError(f"{path} was saved under other training settings. Delete it to start afresh.")
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = tensor
        self.model.load_state_dict(groups.pop("model"))
        self.best = groups.pop("best", {})
        with _GLOBAL_GENERATOR:
            torch.set_rng_state(groups.pop("random")["cpu"])
        moments = {int(index): group for index, group in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.history = History(**details["history"])


@contextmanager
def _named_memory_errors(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On the CPU, torch reports exhausted memory as a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise TrainingError(f"Memory ran out. Lower the batch size from {recipe.batch_size}.") from None
        raise
