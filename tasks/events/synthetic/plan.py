"""What happens in a synthetic shot, drawn at random before any signal is made. Times are in seconds."""

from dataclasses import dataclass

import numpy as np

from ....storage.labels import Label, State

RECORD = (-0.05, 2.0)
PLASMA = (0.01, 1.945)
"""When the current is above 50 kA."""

Span = tuple[float, float]


@dataclass(frozen=True)
class Mode:
    span: Span
    n: int
    frequency: float
    gauss: float
    locks: bool


@dataclass(frozen=True)
class Plan:
    beams: Span | None
    h_mode: Span | None
    elms: np.ndarray
    crashes: np.ndarray
    tearing: Mode | None
    alfven: Span | None
    wall_mode: Span | None
    """From where the field passes 5 G until beta has collapsed."""
    detached: Span | None
    lookalikes: dict[str, Span]
    """Things that resemble an event but are none."""


def _train(rng: np.random.Generator, span: Span, period: float, jitter: float) -> np.ndarray:
    times = span[0] + np.cumsum(period * rng.uniform(1 - jitter, 1 + jitter, int(2 / period)))
    return times[times < span[1]]


def draw_plan(rng: np.random.Generator) -> Plan:
    def span(start: Span, length: Span) -> Span:
        begins = rng.uniform(*start)
        return begins, begins + rng.uniform(*length)

    def sometimes(chance: float) -> bool:
        return bool(rng.random() < chance)

    beams = (rng.uniform(0.22, 0.3), 1.82) if sometimes(0.9) else None
    h_mode = (rng.uniform(0.65, 0.85), rng.uniform(1.4, 1.7)) if beams and sometimes(0.85) else None
    elms = crashes = np.empty(0)
    if h_mode and sometimes(0.85):
        elming = (h_mode[0] + rng.uniform(0.06, 0.2), h_mode[1] - 0.02)
        elms = _train(rng, elming, rng.uniform(0.008, 0.035), 0.3)
    if sometimes(0.65):
        crashes = _train(rng, span((0.35, 1.0), (0.45, 0.75)), rng.uniform(0.03, 0.09), 0.15)

    tearing = wall_mode = None
    if sometimes(0.6):
        n = int(rng.choice([1, 2]))
        gauss = rng.uniform(20, 40) / n
        tearing = Mode(
            span((0.7, 1.0), (0.15, 0.3)), n, n * rng.uniform(4e3, 12e3), gauss, n == 1 and sometimes(0.4)
        )
    if h_mode and not (tearing and tearing.locks) and sometimes(0.6):
        wall_mode = span((h_mode[1] - 0.09, h_mode[1] - 0.06), (0.025, 0.05))
    alfven = span((0.35, 1.1), (0.15, 0.5)) if beams and sometimes(0.7) else None
    detached = span((h_mode[0] + 0.1, h_mode[0] + 0.2), (0.2, 0.33)) if h_mode and sometimes(0.65) else None

    candidates = {
        "gas puff": span((0.2, 0.3), (0.06, 0.1)),
        "gas valve closing": span((0.45, 0.5), (0.06, 0.08)),
        "dust": span((0.3, 0.4), (0.1, 0.15)),
        "collapses without inversion": span((0.15, 0.2), (0.13, 0.15)),
        "fishbones": span((0.35, 0.5), (0.1, 0.15)),
        "n = 3 line": span((1.4, 1.6), (0.1, 0.2)),
        "pickup": RECORD,
        "error field at low beta": span((0.3, 0.4), (0.04, 0.08)),
        "slow error field": (0.9, 1.9),
        "bright X-point over an attached plate": span((0.3, 0.35), (0.15, 0.2)),
    }
    lookalikes = {name: when for name, when in candidates.items() if sometimes(0.6)}
    return Plan(beams, h_mode, elms, crashes, tearing, alfven, wall_mode, detached, lookalikes)


LOCKED_FOR = 0.1


def planted_labels(plan: Plan) -> list[Label]:
    """The truth, in the catalog's terms: every phenomenon is present or absent throughout the plasma."""
    labels = []

    def add(
        event: str, state: State, start: float, end: float, category: str = "", crowd: bool | None = None
    ) -> None:
        labels.append(Label(event, state, round(1e3 * start, 3), round(1e3 * end, 3), category, crowd))

    def present_only(event: str, span: Span | None, crowd: bool | None = None) -> None:
        add(event, State.ABSENT, PLASMA[0], span[0] if span else PLASMA[1])
        if span:
            add(event, State.PRESENT, *span, crowd=crowd)
            add(event, State.ABSENT, span[1], PLASMA[1])

    for event, times, pad in (("elm", plan.elms, 0.005), ("sawtooth", plan.crashes, 0.001)):
        present_only(event, (times[0] - pad, times[-1] + pad) if len(times) else None, crowd=True)
        for time in times:
            add(event, State.PRESENT, time, time, crowd=False)
    mode = plan.tearing
    present_only("tearing", mode and (mode.span[0], mode.span[1] + LOCKED_FOR * mode.locks))
    present_only("ae", plan.alfven)
    present_only("rwm", plan.wall_mode)
    present_only("detachment", plan.detached)
    edges = [PLASMA[0], *(plan.h_mode or ()), PLASMA[1]]
    for regime, start, end in zip("LHL", edges, edges[1:], strict=False):
        add("confinement", State.PRESENT, start, end, regime)
    for transition, time in zip(("L-H", "H-L"), plan.h_mode or (), strict=False):
        add("confinement", State.PRESENT, time, time, transition, crowd=False)
    return labels
