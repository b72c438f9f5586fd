"""A network behind the fit/predict shape that every model of the atlas shares."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...storage.errors import InputError
from ..prediction.models.base import SharedFitModel, Training, predict_planes
from ..prediction.models.mode_ridge import ModeRidge
from ..prediction.planes import Planes
from .options import RESIDUAL, FitOptions

if TYPE_CHECKING:
    from torch import nn

    from ...storage.corpus.geometry import Geometry
    from .trainer import History

State = dict[str, np.ndarray]


def row_geometry(geometry: "Geometry") -> np.ndarray:
    """(plate, SOL row, 6): each line's phase (sine, cosine), length, flux expansion, radius and plate."""
    rows, plates = geometry.sol, list(geometry.plates.values())
    phase = geometry.zperiod * geometry.shift[rows, plates].T
    flux_density = (geometry.R * geometry.Bp)[rows]
    expansion = flux_density[:, geometry.y_midplane] / np.maximum(flux_density[:, plates].T, 1e-9)
    plate, radius = np.indices(phase.shape)
    logarithms = np.log(np.maximum([np.abs(geometry.distance[rows, plates].T), expansion], 1e-9))
    sizes = np.stack([*logarithms, radius, plate], axis=-1)
    sizes = (sizes - sizes.mean(axis=(0, 1))) / np.maximum(sizes.std(axis=(0, 1)), 1e-3)
    return np.concatenate([np.stack([np.sin(phase), np.cos(phase)], axis=-1), sizes], axis=-1)


def _downstream(training: Training) -> State:
    geometry, names = training.context.geometry, training.targets.names
    if geometry is None:
        radius = np.linspace(-1, 1, training.inputs.modes.shape[-1])
        return {"row_geometry": radius[None, :, None], "target_plates": np.zeros(len(names), int)}
    plates = [list(geometry.plates).index(name.split("_")[0]) for name in names]
    return {"row_geometry": row_geometry(geometry), "target_plates": np.array(plates)}


def _with_prefix(prefix: str, state: State) -> State:
    return {prefix + name: values for name, values in state.items()}


def _under(prefix: str, state: State) -> State:
    return {name.removeprefix(prefix): values for name, values in state.items() if name.startswith(prefix)}


class Challenger(SharedFitModel):
    """Its state is plain arrays, so it can be pickled and saved without torch."""

    def __init__(self, name: str, options: FitOptions, device: str = "cpu") -> None:
        self.name, self.options, self.device = name, options, device

    def learn(self, trainings: Sequence[Training]) -> list[State]:
        self.device = "cuda" if trainings[0].context.device == "cuda" else "cpu"
        return [self.train(training)[0] for training in trainings]

    def train(self, training: Training, **supervision: Any) -> tuple[State, "History"]:
        """The fitted state and the loss curves. `supervision` goes to `fit_network`."""
        from .fitting import fit_network

        state = _downstream(training) | {"size": np.array(self.options.size)}
        split, seed, inputs = training.inner_split(), training.context.seed, training.inputs.values
        ridge = None
        if self.name == RESIDUAL:
            # A ridge that had seen the validation frames would make any correction look harmful there.
            fitting = Training(training.inputs[split[0]], training.targets[split[0]], training.context)
            ridge = ModeRidge().fit(fitting)
            inputs = _beside_ridge(ridge, training.inputs, training.targets.names)
        network = self._network(state, training.inputs, seed)
        targets = training.targets.values
        history = fit_network(network, inputs, targets, split, self.options, seed=seed, **supervision)
        if ridge:
            state |= _with_prefix("ridge.", _ridge_to_correct(network, ridge, training).state)
        weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
        return state | _with_prefix("network.", weights), history

    def predict(self, inputs: Planes) -> np.ndarray:
        import torch

        from .fitting import apply_network

        network = self._network(self.state, inputs)
        network.load_state_dict({name: torch.tensor(w) for name, w in _under("network.", self.state).items()})
        if self.name != RESIDUAL:
            return apply_network(network, inputs.values)
        ridge = ModeRidge().with_state(_under("ridge.", self.state))
        return apply_network(network, _beside_ridge(ridge, inputs, ("",) * len(self.state["target_plates"])))

    def _network(self, state: State, inputs: Planes, seed: int = 0) -> "nn.Module":
        import torch

        from .networks.catalogue import build_network
        from .networks.layout import Layout

        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError(
                "This worker holds a GPU, but its PyTorch cannot use one. "
                "Install a CUDA build that suits the driver, or choose a CPU cluster."
            )
        plates = tuple(state["target_plates"].tolist())
        layout = Layout(len(inputs.names), inputs.nz, plates, state["row_geometry"])
        return build_network(self.name, layout, state["size"].item(), seed).to(self.device)


def _ridge_to_correct(network: "nn.Module", learnt_on: ModeRidge, training: Training) -> ModeRidge:
    """The ridge of the whole block, unless the network does worse on it than on the one that it learnt on.

    On a drifting record the two differ, and a correction of one can ruin the other.
    """
    from .fitting import apply_network

    validating = training.inner_split()[1]
    inputs, targets = training.inputs[validating], training.targets[validating]

    def error(ridge: ModeRidge) -> float:
        corrected = apply_network(network, _beside_ridge(ridge, inputs, targets.names))
        return float(np.mean((corrected - targets.values) ** 2))

    return min(ModeRidge().fit(training), learnt_on, key=error)


def _beside_ridge(ridge: ModeRidge, inputs: Planes, targets: tuple[str, ...]) -> np.ndarray:
    return np.concatenate([inputs.values, predict_planes(ridge, inputs, targets).values], axis=1)
