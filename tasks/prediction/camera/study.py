"""Predicting whole plates from a window, by PCA ridge. Windows are compared on validation frames only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..atlas import Atlas, Results
from ..components import expand, fit_planes, principal_directions
from ..distribution import Residuals, distribution_scores
from ..models.base import inner_split
from ..ridge import fit_ridge
from ..scores import SCORES, ratio, score_sums
from .windows import Footage, Window

COMPONENTS = 128
RANKING_ANGLES = 12


@dataclass(frozen=True)
class CameraStudy:
    atlas: Atlas
    footage: Footage

    @property
    def _split(self) -> tuple[slice, slice]:
        return inner_split(self.atlas.targets.training.frames, 0, self.atlas.context.gap)

    def _components(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The window's principal directions, and their amplitudes over the training block."""
        features = self.footage.features(window, self.footage.split.training)
        directions = principal_directions(features, COMPONENTS)
        return directions, features @ directions

    def validate(self, windows: Sequence[Window]) -> np.ndarray:
        """(window, target): skill on the validation frames, at a few evenly spaced angles of the plates."""
        targets = self.atlas.targets.training
        angles = np.unique(np.linspace(0, targets.nz, RANKING_ANGLES, endpoint=False).astype(int))
        blocks = [targets[start : start + 32].values[..., angles] for start in range(0, len(targets), 32)]
        outputs = np.concatenate(blocks).reshape(len(targets), len(targets.names), -1)
        energy = np.square(outputs[self._split[1]]).sum(axis=(0, 2), dtype=np.float64)
        flat = [outputs.reshape(len(targets), -1)]
        fits = (
            next(fit_ridge(self._components(window)[1], flat, self._split, len(energy))) for window in windows
        )
        return np.array([ratio(fit.validation_gain, energy) for fit in fits])

    def score(self, window: Window, distribution: bool = False) -> Results:
        """Held-out scores by band. Under every preset, the penalty is chosen on squared error."""
        targets, validating = self.atlas.targets, self._split[1]
        training, truth = targets.training, targets.held_out
        directions, amplitudes = self._components(window)
        (fit,) = fit_planes(amplitudes, [training], self._split, "error")
        seen = self.footage.features(window, self.footage.split.held_out) @ directions
        prediction = replace(truth, modes=expand(seen, fit.weights))
        moments = score_sums(truth, prediction).band_moments(self.atlas.n)
        results: Results = {name: measure(moments) for name, measure in SCORES.items()}
        checked = training.modes[validating].view(np.float32)
        energy = np.einsum("tkgx,tkgx->tg", checked, checked).sum(axis=0, dtype=np.float64)
        results["validation"] = ratio(np.concatenate([one.validation_gain for one in fit.by_target]), energy)
        if distribution:
            residuals = Residuals(self._unseen_errors(amplitudes), truth.nz, symmetric=False)
            results |= distribution_scores(
                truth, prediction, residuals, targets.scaling, self.atlas.context.seed
            )
        return results

    def _unseen_errors(self, amplitudes: np.ndarray) -> np.ndarray:
        """On the validation frames, by a fit that had them neither among its samples nor in its mean."""
        (fitting, validating), training = self._split, self.atlas.targets.training
        amplitudes, modes = (values - values[fitting].mean(axis=0) for values in (amplitudes, training.modes))
        (fit,) = fit_planes(amplitudes, [replace(training, modes=modes)], self._split, "error")
        return modes[validating] - expand(amplitudes[validating], fit.validated_weights())


def best(validation: np.ndarray) -> int:
    """The row of (choice, target) with the highest mean validation skill."""
    return int(np.nan_to_num(validation).mean(axis=1).argmax())
