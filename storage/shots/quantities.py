"""The signals that a profile can map, and the units that they may be stored in."""

import re

ARBITRARY = "a.u."

QUANTITIES: dict[str, tuple[str, ...]] = {
    "plasma_current": ("A",),
    "beam_power": ("W",),
    "radiated_power": ("W",),
    "line_density": ("m^-3",),
    "line_integrated_density": ("m^-2",),
    "core_density": ("m^-3",),
    "core_temperature": ("eV",),
    "minor_radius": ("m",),
    "beta_n": ("1",),
    "internal_inductance": ("1",),
    "dalpha": (ARBITRARY,),
    "sxr": (ARBITRARY,),
    "ece": ("eV",),
    "mirnov": (ARBITRARY, "T/s", "T"),
    "interferometer": (ARBITRARY,),
    "n1_rms": ("T",),
    "n2_rms": ("T",),
    "radial_field": ("T",),
    "emission_height": ("m",),
    "strike_height": ("m",),
    "x_point_height": ("m",),
    "probe_current": (ARBITRARY,),
}
"""The units that each signal may be read into."""

_PREFIXES = {"": 1.0, "M": 1e6, "k": 1e3, "m": 1e-3, "u": 1e-6}
_UNITS: dict[str, tuple[float, str]] = {
    **{p + base: (scale, base) for base in ("A", "W", "eV", "T", "T/s") for p, scale in _PREFIXES.items()},
    **{f"{p}V": (scale, ARBITRARY) for p, scale in _PREFIXES.items()},
    **{
        spelling.format(length, power): (scale**-power, f"m^-{power}")
        for length, scale in (("m", 1.0), ("cm", 1e-2))
        for power in (2, 3)
        for spelling in ("{}-{}", "1/{}{}", "/{}{}")
    },
    **dict.fromkeys(("G", "gauss"), (1e-4, "T")),
    "G/s": (1e-4, "T/s"),
    "m": (1.0, "m"),
    "cm": (1e-2, "m"),
    "mm": (1e-3, "m"),
    "1": (1.0, "1"),
    ARBITRARY: (1.0, ARBITRARY),
}
_PLAIN = str.maketrans("µμ⁻−²³", "uu--23", " ^*")
_WITH_FACTOR = re.compile(r"(?:1[eE]\+?|10\^)(-?\d{1,2})\s*(.+)")


def parse_unit(text: str) -> tuple[float, str] | None:
    """The factor to SI and the SI unit of, say, `kA` or `1e19 m^-3`; None for a unit that we do not know."""
    factor, text = 1.0, text.strip()
    if match := _WITH_FACTOR.fullmatch(text):
        factor, text = 10.0 ** int(match[1]), match[2]
    text = text.translate(_PLAIN)
    # Case is forgiven only where it cannot matter: KA is kA, but Ma may be MA or mA.
    loose = {unit for name, unit in _UNITS.items() if name.lower() == text.lower()}
    unit = _UNITS.get(text) or (loose.pop() if len(loose) == 1 else None)
    return unit and (factor * unit[0], unit[1])
