"""The usual ways to a distance-lag surface: align and band-pass two planes, then correlate them in time."""

import numpy as np
import zarr
from scipy import fft, signal


def modes(corpus, field, y, rows, cells=0.0):
    """The toroidal modes of a plane's fluctuations, each row shifted by its `cells`. Single precision."""
    plane = zarr.open_group(corpus, mode="r")[field][:, rows, y]
    plane -= plane.mean(axis=0, dtype=np.float64).astype(np.float32)
    plane /= np.abs(plane).max()
    nz = plane.shape[-1]
    phase = np.exp(2j * np.pi * np.asarray(cells)[..., None] * np.arange(nz // 2 + 1) / nz)
    return fft.rfft(plane) * phase.astype(np.complex64)


def band_passed(spectrum, band, nz):
    k = np.arange(spectrum.shape[-1])
    return fft.irfft(spectrum * ((k >= band[0]) & (k <= band[1])), nz)


def by_fftconvolve(u, v, lags):
    products = signal.fftconvolve(v, u[::-1], axes=0)[len(u) - 1 - lags : len(u) + lags]
    return products.sum(axis=(1, 2), dtype=np.float64)


def by_loop(u, v, lags):
    pairs = (_pairs(u, v, lag) for lag in range(-lags, lags + 1))
    return np.array([np.vdot(early, late) for early, late in pairs], np.float64)


def _pairs(u, v, lag):
    return (u[: len(u) - lag], v[lag:]) if lag >= 0 else (u[-lag:], v[:lag])


def curves(method, references, spectrum, bands, lags):
    """One plane's correlation with each band-passed reference, as (band, lag)."""
    found = []
    for u, band in zip(references, bands, strict=True):
        v = band_passed(spectrum, band, u.shape[-1])
        powers = [np.einsum("txz,txz->t", own, own).astype(np.float64) for own in (u, v)]
        squares = [np.prod(np.sum(_pairs(*powers, lag), axis=1)) for lag in range(-lags, lags + 1)]
        found.append(method(u, v, lags) / np.sqrt(squares))
    return np.array(found)
