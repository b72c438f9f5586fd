"""The transforms that the kernels share, in the forms that are quick in single precision."""

import numpy as np

from ..arrays import Array, array_namespace


def fast_length(least: int) -> int:
    """The shortest FFT length of at least `least` that has only small prime factors."""
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 7, 9, 15, 21, 25, 27, 45))


def transform(series: Array, length: int) -> Array:
    """The unitary FFT of complex series along their last axis, padded with zeros to `length`.

    NumPy takes a path three times slower if it does the padding, or under its default norm.
    """
    xp = array_namespace(series)
    if series.shape[-1] < length:
        padded = xp.zeros((*series.shape[:-1], length), dtype=series.dtype)
        padded[..., : series.shape[-1]] = series
        series = padded
    return xp.fft.fft(series, axis=-1, norm="ortho")


def to_lags(product: Array) -> Array:
    """Σ conj(u(t))·v(t + m) for each m round the circle, from conj(transform(u))·transform(v)."""
    xp = array_namespace(product)
    return xp.fft.ifft(product, axis=-1, norm="ortho") * product.shape[-1] ** 0.5


def toroidal_basis(nz: int) -> np.ndarray:
    """The real DFT as a (z, 2k) matrix of real and imaginary parts, scaled so that Σₖ|mode|² = Σ f².

    One matrix product beats an FFT at a grid's usual nz, and at a prime one by far.
    """
    k = np.arange(nz // 2 + 1)
    copies = np.where((k == 0) | (2 * k == nz), 1, 2)
    return (np.fft.rfft(np.eye(nz)) * np.sqrt(copies / nz)).view(np.float64)


def as_complex(pairs: Array) -> Array:
    """Neighbouring float32 values of the last axis as complex numbers, without a copy where possible."""
    xp = array_namespace(pairs)
    if hasattr(pairs, "view"):
        return pairs.view(xp.complex64)
    return xp.astype(pairs[..., ::2], xp.complex64) + xp.astype(pairs[..., 1::2], xp.complex64) * 1j


def squared_magnitude(modes: Array) -> Array:
    xp = array_namespace(modes)
    power = xp.abs(modes)
    power *= power
    return power
