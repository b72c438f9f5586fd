"""What a synthetic run looks like, and what is planted in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .grid import GUARDS, Grid, single_null

CHARGE = 1.602176634e-19
PROTON_MASS = 1.67262192369e-27
N_NORM, T_NORM, B_NORM, ION_AA = 1e19, 50.0, 1.0, 2
SPEED_NORM = (CHARGE * T_NORM / PROTON_MASS) ** 0.5
OMEGA_CI = CHARGE * B_NORM / PROTON_MASS
LENGTH_NORM = SPEED_NORM / OMEGA_CI
TI_OVER_TE = 1.2


@dataclass(frozen=True)
class SyntheticRun:
    """A lower single null. Sizes count interior cells; the inner plate is y = 0.

    Values depend on the seed and the frame number alone, so a longer run extends a shorter one, and
    `first_frame` cuts restart segments from one simulation.
    """

    nx: int = 16
    ny: int = 16
    nz: int = 27
    frames: int = 240
    first_frame: int = 0
    ranks: tuple[int, int] | None = None
    """(NXPE, NYPE), or None for one squashed file."""
    fields: tuple[str, ...] = ("Ne", "Te", "phi")
    """Any of Ne, Te, Ti, Pe, Pi, Vi, NVi, phi, efe_tot_ylow, efi_tot_ylow."""
    dtype: str = "float64"
    zperiod: int = 5
    field_sign: int = 1
    timestep: float = 250.0
    """In units of 1/Ω_ci: 250 is 2.61 µs."""
    seed: int = 0

    amplitude: float = 0.1
    """Relative rms of the n ≠ 0 pattern."""
    memory: float = 0.8
    """The pattern's correlation from one frame to the next, following the drift."""
    drift: float = 1.5
    """Toroidal cells per frame."""
    coherence_length: float = 60.0
    """Metres along B, for Te at the longest wavelengths. Ne has half of it, and phi a tenth."""
    pulse: float = 0.05
    """Relative rms of the n = 0 signal. It moves at the sound speed in Ne and Vi, at once in Te and phi."""
    plate_noise: float = 0.3
    """White noise on the plates, as a share of the pattern's rms."""
    nonlinear: float = 0.0
    """Adds this share of (u² − 1)/√2 to the plates, u being the midplane's pattern on the field line."""
    plate_offset: float = 0.0
    """Toroidal cells by which the plates sit beyond the field-line map."""

    @cached_property
    def grid(self) -> Grid:
        return single_null(self.nx, self.ny, self.field_sign)

    @property
    def cadence(self) -> float:
        """Seconds between frames."""
        return self.timestep / OMEGA_CI

    @property
    def mid_sol_row(self) -> int:
        return (self.grid.x_separatrix + self.nx) // 2

    @property
    def distance(self) -> np.ndarray:
        """Signed metres along B from the midplane, on the mid-SOL row, which sets coherence and delay."""
        length = self.grid.parallel_length[GUARDS + self.mid_sol_row]
        centres = np.cumsum(length) - length / 2
        return centres - centres[self.grid.y_midplane]

    @property
    def profile(self) -> np.ndarray:
        """Mean Ne / N_NORM and Te / T_NORM per row; both are constant along B."""
        return 0.15 + 0.85 * np.exp(-2.0 * (np.arange(self.nx) + 0.5) / self.nx)

    @property
    def sound_speed(self) -> float:
        """From Te + Ti on the mid-SOL row, in m/s."""
        return SPEED_NORM * float(np.sqrt((1 + TI_OVER_TE) * self.profile[self.mid_sol_row] / ION_AA))

    @property
    def mode_variance(self) -> np.ndarray:
        """Each wedge mode's share of the pattern's variance, from k = 0. The Nyquist mode is empty."""
        k = np.arange(self.nz // 2 + 1.0)
        variance = k**2 / (1 + (k / 3) ** 4) * (2 * k < self.nz)
        return variance / (variance.sum() or 1)

    def coherence(self, field: str) -> np.ndarray:
        """The pattern's planted correlation with the midplane, as (k, y), before plate noise."""
        share = {"Te": 1.0, "Ne": 0.5, "phi": 0.1}[field]
        length = share * self.coherence_length / (1 + (np.arange(self.nz // 2 + 1) / 4) ** 2)
        return np.exp(-np.abs(self.distance) / length[:, None])
