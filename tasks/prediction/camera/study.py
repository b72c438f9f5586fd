"""Predicting whole plates from a window, by PCA ridge. Windows are compared on validation frames only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..atlas import Atlas, Results
from ..components import expand, fit_planes, principal_directions
from ..distribution import Residuals
from ..models.base import inner_split
from ..ridge import fit_ridge
from ..scores import SCORES, ratio, score_sums
from .windows import Footage, Window

COMPONENTS = 128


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

    def _unseen(self, training: np.ndarray) -> np.ndarray:
        """The validation frames, about the mean of those that fit."""
        fitting, validating = self._split
        return training[validating] - training[fitting].mean(axis=0)

    def _validation_energy(self) -> np.ndarray:
        """(target,)."""
        checked = self._unseen(self.atlas.targets.training.modes).view(np.float32)
        return np.einsum("tkgx,tkgx->tg", checked, checked).sum(axis=0, dtype=np.float64)

    def validate(self, windows: Sequence[Window]) -> np.ndarray:
        """(window, target): skill on the validation frames.

        It takes whole plates, since what a window predicts is a narrow patch that sampled angles can miss.
        """
        targets = self.atlas.targets.training
        outputs = [targets.channels((name,)).flat for name in targets.names]
        gains = [
            [
                fit.validation_gain[0]
                for fit in fit_ridge(self._components(window)[1], outputs, self._split, 1)
            ]
            for window in windows
        ]
        return ratio(np.array(gains), self._validation_energy())

    def score(self, window: Window, distribution: bool = False) -> Results:
        """Held-out scores by band. Under every preset, the penalty is chosen on squared error."""
        targets = self.atlas.targets
        training, truth = targets.training, targets.held_out
        directions, amplitudes = self._components(window)
        (fit,) = fit_planes(amplitudes, [training], self._split, "error")
        seen = self.footage.features(window, self.footage.split.held_out) @ directions
        prediction = replace(truth, modes=expand(seen, fit.weights))
        moments = score_sums(truth, prediction).band_moments(self.atlas.n)
        results: Results = {name: measure(moments) for name, measure in SCORES.items()}
        gains = np.concatenate([one.validation_gain for one in fit.by_target])
        results["validation"] = ratio(gains, self._validation_energy())
        if distribution:
            errors = self._unseen(training.modes) - expand(self._unseen(amplitudes), fit.validated_weights())
            results |= self.atlas.distribution_scores(
                prediction, Residuals(errors, truth.nz, symmetric=False)
            )
        return results


def best(validation: np.ndarray) -> int:
    """The row of (choice, target) with the highest mean validation skill."""
    return int(np.nan_to_num(validation).mean(axis=1).argmax())
