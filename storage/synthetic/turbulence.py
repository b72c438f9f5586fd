"""The planted fields, frame by frame, in Hermes-3's normalised units."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy import fft

from .grid import GUARDS
from .specification import ION_AA, LENGTH_NORM, TI_OVER_TE, SyntheticRun

PATTERNS = ("Ne", "Te", "phi")
RADIAL_WIDTH = 1.5  # rows
PULSE_WIDTH = 4.0  # frames


def generate(run: SyntheticRun) -> Iterator[dict[str, np.ndarray]]:
    """Each frame's fields as (x, y, z), on interior cells."""
    profile = run.profile.astype(np.float32)[:, None, None]
    to_plane = _plane_maker(run)
    delay = np.abs(run.distance) / (run.sound_speed * run.cadence)
    travelling, instant = _pulse(run, 1, delay), _pulse(run, 2, 0 * delay)
    toward_plate = np.sign(run.distance).astype(np.float32)[:, None]
    flow = (0.2 * toward_plate + 0.3 * run.distance[:, None] / np.abs(run.distance).max()).astype(np.float32)
    area = (run.grid.variables["dx"] / run.grid.variables["Bxy"])[GUARDS:-GUARDS, :, None]
    area = area * 2 * np.pi / (run.zperiod * run.nz) / LENGTH_NORM**2
    stop = run.first_frame + run.frames
    for frame, modes in islice(enumerate(_modes(run)), run.first_frame, stop):
        density, heat, potential = run.amplitude * to_plane(frame, modes)
        moving, shared = travelling(frame)[:, None], instant(frame)[:, None]
        ne = profile * np.maximum(1 + density + moving, 0.01)
        te = profile * np.maximum(1 + heat + shared, 0.01)
        vi = np.sqrt(profile) * (flow + np.where(toward_plate < 0, -moving, moving) + potential)
        fields = {"Ne": ne, "Te": te, "phi": 3 * profile * (1 + potential + shared), "Vi": vi}
        fields |= {"Ti": TI_OVER_TE * te, "Pe": ne * te, "Pi": TI_OVER_TE * ne * te, "NVi": ION_AA * ne * vi}
        for species in "ei":
            if (name := f"ef{species}_tot_ylow") in run.fields:
                fields[name] = 2.5 * fields[f"P{species}"] * vi * area
        yield {name: fields[name] for name in run.fields}


def _modes(run: SyntheticRun) -> Iterator[np.ndarray]:
    """Unit-variance aligned modes as (pattern, k, y, x): Markov in time, and along B from the midplane."""
    random = np.random.default_rng([run.seed, 0])
    count = run.nz // 2 + 1
    shape = (len(PATTERNS), count, run.ny, run.nx)

    def noise() -> np.ndarray:
        return random.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] * np.float32(
            0.5**0.5
        )

    rows = np.arange(run.nx)
    radial = np.exp(-(((rows[:, None] - rows) / RADIAL_WIDTH) ** 2))
    radial = np.kron(radial / np.linalg.norm(radial, axis=0), np.eye(2)).astype(np.float32)
    along = np.stack([_chain(run.coherence(name), run.grid.y_midplane) for name in PATTERNS]).astype(
        np.float32
    )
    step = run.memory * np.exp(-2j * np.pi * np.arange(count) * run.drift / run.nz)
    step = step.astype(np.complex64)[:, None, None]
    state = noise()
    while True:
        yield (along @ state.view(np.float32) @ radial).view(np.complex64)
        state = step * state + np.float32((1 - run.memory**2) ** 0.5) * noise()


def _chain(coherence: np.ndarray, midplane: int) -> np.ndarray:
    """Weights (k, y, source) that make each plane its upstream neighbour plus noise of its own."""
    count, ny = coherence.shape
    weights = np.zeros((count, ny, ny))
    weights[:, midplane, midplane] = 1
    for y in sorted(range(ny), key=lambda y: abs(y - midplane))[1:]:
        upstream = y - np.sign(y - midplane)
        kept = coherence[:, y] / np.maximum(coherence[:, upstream], 1e-300)
        weights[:, y] = kept[:, None] * weights[:, upstream]
        weights[:, y, y] = np.sqrt(1 - kept**2)
    return np.where(weights > 1e-12, weights, 0)  # denormal numbers are slow


def _plane_maker(run: SyntheticRun) -> Callable[[int, np.ndarray], np.ndarray]:
    """Turns aligned modes into real planes (pattern, x, y, z) in ordinary toroidal angle."""
    midplane, plates = run.grid.y_midplane, [0, run.ny - 1]
    k = np.arange(run.nz // 2 + 1)
    z_shift = run.grid.variables["zShift"][GUARDS:-GUARDS]
    cells = (z_shift - z_shift[:, [midplane]]) * run.zperiod * run.nz / (2 * np.pi)
    cells[:, plates] += run.plate_offset
    phase = np.exp(-2j * np.pi * k * cells[..., None] / run.nz).astype(np.complex64)
    amplitude = np.sqrt(run.mode_variance / 2).astype(np.float32)

    def to_plane(frame: int, modes: np.ndarray) -> np.ndarray:
        aligned = modes.transpose(0, 3, 2, 1) * amplitude
        if run.nonlinear:
            source = np.asarray(fft.irfft(aligned[:, :, [midplane]], run.nz, norm="forward"))
            squared = np.asarray(fft.rfft((np.square(source) - 1) / 2**0.5, norm="forward"))
            aligned[:, :, plates] += run.nonlinear * squared * (2 * k < run.nz)
        planes = np.asarray(fft.irfft(aligned * phase, run.nz, norm="forward"))
        random = np.random.default_rng([run.seed, 3, frame])
        planes[:, :, plates] += run.plate_noise * random.standard_normal(
            planes[:, :, plates].shape, np.float32
        )
        return planes

    return to_plane


def _pulse(run: SyntheticRun, stream: int, delay: np.ndarray) -> Callable[[int], np.ndarray]:
    """A smooth random signal of rms `run.pulse`, as each plane sees it `delay` frames late."""
    reach = int(4 * PULSE_WIDTH)
    lead = int(delay.max()) + reach + 1
    kicks = np.random.default_rng([run.seed, stream]).standard_normal(run.first_frame + run.frames + 2 * lead)
    ago = np.arange(-reach, lead)
    weights = np.exp(-(((ago - delay[:, None]) / PULSE_WIDTH) ** 2))
    weights *= run.pulse / np.linalg.norm(weights, axis=1, keepdims=True)
    return lambda frame: (weights @ kicks[frame + lead - ago]).astype(np.float32)
