"""Planted planes, and the prediction stage run in memory."""

import tempfile
from pathlib import Path

import numpy as np
from connection_support import CADENCE, SerialWorkers, native, noise
from corpus_support import simple_geometry
from filament_tracer.flows.stages.predict import _compute
from filament_tracer.storage.corpus.writer import write_corpus
from filament_tracer.tasks.prediction.models.base import Context, pair, predict_planes
from filament_tracer.tasks.prediction.plan import make_plan, own_models
from filament_tracer.tasks.prediction.planes import Planes
from filament_tracer.tasks.prediction.settings import PredictSettings

INPUTS = ("Ne", "Te", "phi")
SIZES = {"Ne": 1e19, "Te": 30.0, "phi": 90.0, "q": 1e7}


class MemoryCorpus:
    """What the stage reads of a corpus, from (time, x, y, z) arrays."""

    name, path, cadence, q_is_proxy = "planted", Path("/planted"), CADENCE, False

    def __init__(self, fields, geometry, frames=None):
        self.values = {name: np.asarray(values, np.float32) for name, values in fields.items()}
        self.fields, self.units = tuple(fields), dict.fromkeys(fields, "1")
        self.geometry, self.planes = geometry, range(geometry.ny)
        self.frames = np.arange(len(self.values[self.fields[0]])) if frames is None else np.asarray(frames)
        self.time = self.frames * CADENCE

    def read(self, field, y, frames, rows):
        return self.values[field][frames, rows, y]

    def blocks(self):
        return [slice(None)]

    def written(self, path, **options):
        return write_corpus(path, self.values, self.geometry, self.time, **options)


def planted(seed=0, frames=200, share=0.8, delay=0, geometry=None, fields=("Ne", "Te"), memory=0.5):
    """A corpus in which every plane holds `share` of the midplane's pattern, `delay` frames late.

    The best skill at that lag is share². Each field is a 10 % fluctuation about its size in `SIZES`.
    """
    geometry = geometry or simple_geometry(8, 5, 9)
    values = {}
    for index, field in enumerate(fields):
        own = noise([seed, index], (frames + delay, geometry.nx, geometry.ny, geometry.nz), memory)
        midplane = own[:, :, geometry.y_midplane]
        aligned = share * midplane[:frames, :, None] + (1 - share**2) ** 0.5 * own[delay:]
        aligned[:, :, geometry.y_midplane] = midplane[delay:]
        values[field] = SIZES[field] * (1 + 0.1 * native(aligned, geometry))
    return MemoryCorpus(values, geometry)


def analyse(corpus, *, workers=None, folder=None, **options):
    """The stage's dataset, without a cluster or a store. Fits are saved into `folder`."""
    own = []
    if "models" in options:
        options["models"], own = own_models(options["models"])
    plan = make_plan(corpus, PredictSettings.parse(**options), own)
    with tempfile.TemporaryDirectory() as scratch:
        store = _compute(workers or SerialWorkers(), plan, Path(folder or scratch))
    inputs = [channel.name for channel in plan.inputs]
    return store.assign_attrs(
        training_frames=plan.split.training.stop, cadence=CADENCE, inputs=inputs, synthetic=True
    )


def fitted(model, inputs, targets, lag=0, **context):
    """`model` fitted on real planes (frame, channel, x, z)."""
    (training,) = pair(as_inputs(inputs), as_targets(targets), [lag], Context(**context))
    model.fit(training)
    return model


def predicted(model, inputs, targets=1, frames=None):
    return predict_planes(model, as_inputs(inputs, frames), _target_names(targets)).values


def as_inputs(values, frames=None):
    return Planes.of(values, INPUTS[: values.shape[1]], frames)


def as_targets(values):
    return Planes.of(values, _target_names(values.shape[1]))


def _target_names(count):
    return ("outer_Ne", "outer_Te", "inner_Ne")[:count]


def direct_skill(truth, prediction):
    return 1 - np.mean((truth - prediction) ** 2) / np.mean(truth**2)


def pattern(values):
    return values - values.mean(axis=-1, keepdims=True)


def held_out_skill(model, inputs, targets, training, part=pattern):
    """Fitted on the first `training` frames about their mean, and scored after a gap."""
    inputs, targets = (values - values[:training].mean(axis=0) for values in (inputs, targets))
    fitted(model, inputs[:training], targets[:training])
    prediction = predicted(model, inputs[training + 30 :], targets.shape[1])
    return direct_skill(part(targets[training + 30 :]), part(prediction))
