"""How each corpus field is made from a dump's variables. All values are in SI, with eV for temperatures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .tiles import Variable

CHARGE = 1.602176634e-19
PROTON_MASS = 1.67262192369e-27


@dataclass(frozen=True, eq=False)
class Recipe:
    """A variable as it is stored, or a function of other recipes, on (time, x, z) planes."""

    origin: str
    variable: Variable | None = None
    function: Callable[..., np.ndarray] | None = None
    inputs: tuple[Recipe, ...] = ()
    turn: np.ndarray | None = field(default=None, repr=False)
    """Wedges (x, y) by which the result is turned toroidally: f(z) becomes f(z + turn)."""

    @property
    def variables(self) -> list[Variable]:
        return [self.variable] if self.variable else [v for part in self.inputs for v in part.variables]

    def evaluate(self, planes: Mapping[tuple[Variable, int], np.ndarray], y: int) -> np.ndarray:
        with np.errstate(all="ignore"):
            if self.variable:
                values = planes[self.variable, y]
            else:
                assert self.function
                values = self.function(*(part.evaluate(planes, y) for part in self.inputs))
            return values if self.turn is None else turned(values, self.turn[:, y]).astype(np.float32)


def turned(values: np.ndarray, wedges: np.ndarray) -> np.ndarray:
    """f(z + wedges) of (..., x, z) values, in float64, as BOUT++ shifts. Rows with no finite angle stay."""
    nz = values.shape[-1]
    phase = np.exp(2j * np.pi * np.nan_to_num(wedges)[:, None] * np.arange(nz // 2 + 1))
    return np.fft.irfft(np.fft.rfft(values.astype(float)) * phase, nz)


def _soft_floor(density: np.ndarray, floor: float) -> np.ndarray:
    """Hermes-3's n + floor·exp(−n/floor), for n ≥ 0."""
    if density.min() > 20 * floor:
        return density  # the correction is below float32 rounding
    density = np.maximum(density, 0)
    return density + floor * np.exp(density / -floor) if floor else density


def _temperature(pressure: np.ndarray, density: np.ndarray, floor: float) -> np.ndarray:
    result = np.maximum(pressure, 0)
    result *= 1 / CHARGE
    result /= _soft_floor(density, floor)
    return result


def _velocity(momentum: np.ndarray, density: np.ndarray, floor: float, mass: float) -> np.ndarray:
    result = momentum * (1 / mass)
    result /= _soft_floor(density, floor)
    return result


def _scaled_sum(*terms: np.ndarray, factor: float | np.ndarray) -> np.ndarray:
    return sum(terms[1:], terms[0]) * np.asarray(factor, np.float32)


def _pressure(density: np.ndarray, temperature: np.ndarray) -> np.ndarray:
    return density * CHARGE * temperature


def _proxy(electrons: np.ndarray, ions: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    return (electrons + ions) * np.abs(velocity)


def _derived(origin: str, function: Callable[..., np.ndarray], *inputs: Recipe | None) -> Recipe | None:
    known = tuple(part for part in inputs if part)
    return Recipe(origin, None, function, known) if len(known) == len(inputs) else None


@dataclass(frozen=True)
class Species:
    name: str
    density_floor: float
    mass: float | None = None
    charge: float = 1.0


def field_recipes(
    stored: Mapping[str, Recipe], electrons: Species, ion: Species, only_ion: bool
) -> dict[str, Recipe]:
    """Every field that the `stored` variables give, with the proxy as q."""
    get, s = stored.get, ion.name
    ne, ni, pe, pi, momentum = get("Ne"), get(f"N{s}"), get("Pe"), get(f"P{s}"), get(f"NV{s}")
    if only_ion:
        origin = "Ne" if ion.charge == 1 else f"(Ne/{ion.charge:g})"
        ni = ni or _derived(origin, partial(_scaled_sum, factor=1 / ion.charge), ne)
        ne = ne or _derived(f"{ion.charge:g}·N{s}", partial(_scaled_sum, factor=ion.charge), ni)

    def temperature(species: Species, pressure: Recipe | None, density: Recipe | None) -> Recipe | None:
        floor = species.density_floor
        origin = f"derived: P{species.name}/{density and density.origin}, density floor {floor:g} m^-3"
        return get(f"T{species.name}") or _derived(
            origin, partial(_temperature, floor=floor), pressure, density
        )

    te, ti, vi = temperature(electrons, pe, ne), temperature(ion, pi, ni), get(f"V{s}")
    if not vi and ion.mass:
        origin = f"derived: NV{s}/({ion.mass / PROTON_MASS:g} m_p {ni and ni.origin})"
        velocity = partial(_velocity, floor=ion.density_floor, mass=ion.mass)
        vi = _derived(f"{origin}, density floor {ion.density_floor:g} m^-3", velocity, momentum, ni)
    pressures = pe or _derived("", _pressure, ne, te), pi or _derived("", _pressure, ni, ti)
    q = _derived("proxy: (Pe + Pi)|Vi| in the cell next to the plate", _proxy, *pressures, vi)
    recipes = {"Ne": ne, "Te": te, "Ti": ti, "Pe": pe, "Pi": pi, "phi": get("phi"), "Vi": vi, "NVi": momentum}
    return {name: recipe for name, recipe in (recipes | {"q": q}).items() if recipe}


def heat_flux(flows: list[Recipe], per_watt: np.ndarray, turn: np.ndarray | None) -> Recipe:
    """The sum of the energy flows through a face, times each row's signed reciprocal area."""
    origin = (
        f"{' + '.join(flow.origin for flow in flows)} over the face's area across B, "
        "at the last interior face (one cell upstream of the plate)"
    )
    return Recipe(origin, None, partial(_scaled_sum, factor=per_watt[:, None]), tuple(flows), turn)
