"""What one call of `predict` will do, settled and checked before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...storage.errors import InputError, RecordTooShortError
from .data import (
    INPUT_FIELDS,
    MIN_HELD_OUT,
    MIN_TRAINING,
    TARGET_FIELDS,
    Channel,
    Split,
    input_channels,
    paired_frames,
    split_frames,
    target_channels,
)
from .models.base import Context, Model, SharedFitModel
from .models.registry import named_model
from .saved import SavedModel, load_model, model_paths
from .settings import PredictSettings

if TYPE_CHECKING:
    from ...storage.corpus.reader import Corpus

DEFAULT_MODELS = (
    *("tracer", "tracer_one_frame", "mode_ridge", "pca_ridge"),
    *("identity", "n0_only", "persistence", "self_ridge"),
)
DEFAULT_LAGS = (0, 1, 2, 4)
DEFAULT_SAVED = ("tracer", "mode_ridge")
LAGS_PER_FIT = 4
"""Bounds the memory of one block of work."""


@dataclass(frozen=True)
class Plan:
    corpus: "Corpus"
    settings: PredictSettings
    split: Split
    inputs: tuple[Channel, ...]
    targets: tuple[Channel, ...]
    lag_groups: list[tuple[int, ...]]
    """Lags that share their input frames and factorisations. Lag 0 is alone, so no other affects it."""
    models: list[Model]
    applied: dict[str, SavedModel]
    saved_names: list[str]
    warnings: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [*(model.name for model in self.models), *self.applied]

    @property
    def lags(self) -> list[int]:
        applied = (saved.origin.lag for saved in self.applied.values())
        return sorted({0, *applied, *(lag for group in self.lag_groups for lag in group if self.models)})

    @property
    def camera(self) -> bool:
        usual = self.settings.models is None and not self.applied
        return usual if self.settings.camera is None else self.settings.camera

    @property
    def context(self) -> Context:
        criterion = "correlation" if self.settings.preset == "study" else "error"
        return Context(self.settings.gap, criterion, self.settings.seed, geometry=self.corpus.geometry)


def own_models(given: object) -> tuple[list[str], list[Model]]:
    """The `models` of a Python call, parted into names and the user's own models."""
    names, own = [], []
    for item in given if isinstance(given, list | tuple) else [given]:
        model = item() if isinstance(item, type) and issubclass(item, Model) else item
        if isinstance(model, Model):
            model.name = model.name or type(model).__name__
            own.append(model)
        elif isinstance(model, str):
            names.append(model)
        else:
            raise InputError(f"{item!r} is not a model. Give a model's name, or a subclass of Model.")
    return names, own


def make_plan(corpus: "Corpus", settings: PredictSettings, own: Sequence[Model] = ()) -> Plan:
    usual = () if settings.apply else DEFAULT_MODELS
    built_in = [
        named_model(name, settings.epochs) for name in (usual if settings.models is None else settings.models)
    ]
    applied = {}
    for saved in map(load_model, model_paths(settings.apply)):
        saved.check(corpus)
        name = f"saved_{saved.path.stem}"
        applied[f"{name}_{len(applied) + 1}" if name in applied else name] = saved
    names = [*(model.name for model in (*built_in, *own)), *applied]
    if not names:
        raise InputError("No model is asked for. Name one with --models.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two models are called {repeated[0]}. Give yours another `name`.")

    for option, fields in (("inputs", settings.inputs), ("targets", settings.targets)):
        usable = [name for name in corpus.fields if option == "targets" or name != "q"]
        if missing := [name for name in fields or () if name not in usable]:
            raise InputError(
                f"{corpus.path} has no {missing[0]} to use there. "
                f"Choose --{option} among {', '.join(usable)}."
            )
    targets = target_channels(corpus, settings.targets or TARGET_FIELDS)
    inputs = input_channels(corpus, settings.inputs or INPUT_FIELDS)
    split = split_frames(len(corpus.frames), settings.gap)

    warnings = []
    groups = _lag_groups(corpus, split, settings, warnings)
    for saved in applied.values():
        _check_applied(saved, corpus, split, inputs, targets)
        if saved.origin.whole_cells != settings.whole_cells:
            alignment = "cell" if saved.origin.whole_cells else "exact"
            raise InputError(f"{saved.path} was fitted on another alignment. Give --alignment {alignment}.")
        (first, last), scored = saved.origin.training_times, corpus.time[split.held_out]
        if saved.origin.run_name == corpus.name and scored[0] <= last and first <= scored[-1]:
            warnings.append(
                f"{saved.path.name} was fitted on times that are scored here, in a run also called "
                f"{corpus.name}. If that is this run, its scores are not held out."
            )
    if len(groups) == 1 and not applied and all(model.source == "plate" for model in (*built_in, *own)):
        raise InputError(f"{names[0]} predicts only at positive lags. Add one to --lags.")
    if settings.preset == "study" and "q" in corpus.fields and not corpus.q_is_proxy:
        warnings.append(
            "q is the energy flux, not the study's proxy; ingest with --heat-flux proxy for that."
        )
    saved_names = _saved_names(settings, built_in)
    return Plan(
        corpus, settings, split, inputs, targets, groups, [*built_in, *own], applied, saved_names, warnings
    )


def _has_pairs(corpus: "Corpus", split: Split, lags: Sequence[int]) -> bool:
    """Whether both blocks keep enough samples, and the training block enough to validate on."""
    training, held_out = corpus.frames[split.training], corpus.frames[split.held_out]
    samples = len(paired_frames(training, lags))
    return (
        samples >= max(MIN_TRAINING, 2 * max(lags))
        and len(paired_frames(held_out, lags[-1:])) >= MIN_HELD_OUT
    )


def _lag_groups(
    corpus: "Corpus", split: Split, settings: PredictSettings, warnings: list[str]
) -> list[tuple[int, ...]]:
    groups: list[tuple[int, ...]] = [(0,)]
    for lag in sorted(set(settings.lags or DEFAULT_LAGS) - {0}):
        if not _has_pairs(corpus, split, [lag]):
            problem = f"{corpus.path.name} has too few frames {lag} apart to score that lag"
            if settings.lags:
                raise RecordTooShortError(f"{problem}. Choose shorter --lags, or a smaller --gap.")
            warnings.append(f"{problem}, so it is left out.")
        elif (
            groups[-1] != (0,)
            and len(groups[-1]) < LAGS_PER_FIT
            and _shares_well(corpus, split, (*groups[-1], lag))
        ):
            groups[-1] += (lag,)
        else:
            groups.append((lag,))
    return groups


def _shares_well(corpus: "Corpus", split: Split, lags: tuple[int, ...]) -> bool:
    """Lags share their frames only where that costs each under a tenth of its samples."""
    training = corpus.frames[split.training]
    most = max(len(paired_frames(training, [lag])) for lag in lags)
    return _has_pairs(corpus, split, lags) and len(paired_frames(training, lags)) >= 0.9 * most


def _check_applied(
    saved: SavedModel, corpus: "Corpus", split: Split, inputs: Sequence[Channel], targets: Sequence[Channel]
) -> None:
    origin = saved.origin
    if not set(origin.inputs) <= {channel.name for channel in inputs}:
        raise InputError(f"{saved.path} predicts from other fields. Give --inputs {','.join(origin.inputs)}.")
    shared = [channel for channel in targets if channel.name in origin.targets]
    if not shared:
        raise InputError(f"{saved.path} predicts only {', '.join(origin.targets)}. Add one to --targets.")
    if origin.q_is_proxy != corpus.q_is_proxy and any(channel.field == "q" for channel in shared):
        raise InputError(
            f"q is a proxy in only one of {saved.path} and {corpus.path}. "
            "Ingest both with --heat-flux proxy, or leave q out of --targets."
        )
    if not _has_pairs(corpus, split, [origin.lag]):
        raise RecordTooShortError(
            f"{corpus.path} has too few frames for the lag of {saved.path}. Use a longer record."
        )


def _saved_names(settings: PredictSettings, built_in: Sequence[Model]) -> list[str]:
    savable = [
        model.name for model in built_in if isinstance(model, SharedFitModel) and model.source == "midplane"
    ]
    if settings.save is None:
        return [name for name in DEFAULT_SAVED if name in savable]
    names = [name for name in settings.save if name != "none"]
    if wrong := [name for name in names if name not in savable]:
        raise InputError(
            f"{wrong[0]} cannot be saved. "
            "Give --save built-in midplane models that are among --models, or none."
        )
    return names
