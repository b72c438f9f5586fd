"""The verdict's tables."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

from ....neural.options import RIDGE, TITLES
from ...charts import Table

if TYPE_CHECKING:
    import xarray as xr

Runs = Sequence["xr.Dataset"]
NAMES = {RIDGE: "ridge", **TITLES}


def runs_of(store: "xr.Dataset") -> list["xr.Dataset"]:
    """Each run on its own grid, without the padding that lets several share a store."""
    runs = []
    for index in range(store.sizes["run"]):
        run = store.isel(run=index).load()
        present = run["truth"].notnull()
        kept = {dim: present.any(set(present.dims) - {dim}).values for dim in present.dims}
        runs.append(run.isel(kept | {"k": run["n"].notnull().values}))
    return runs


def challengers(run: "xr.Dataset") -> list[str]:
    return [model for model in run.model.values if model != RIDGE]


def spoken(target: str) -> str:
    return target.replace("_", " ", 1)


def number(value: Any) -> Any:
    """A plain Python value; None for NaN."""
    value = value.item()
    return value if value == value else None


def band_text(cell: "xr.Dataset", rule: str) -> str | None:
    low, high = cell["band"].sel(rule=rule).values
    return f"[{low:+.3f}, {high:+.3f}]" if low == low else None


def _table(name: str, title: str, how_to_read: str, columns: list[str], runs: Runs, rows_of: Any) -> Table:
    """The rows of every run, with a first column that names it where there are several."""
    rows = [[run.run.item(), *row] for run in runs for row in rows_of(run)]
    first = 0 if len(runs) > 1 else 1
    return Table(name, title, how_to_read, ["Run", *columns][first:], [row[first:] for row in rows])


def outcomes(runs: Runs) -> Table:
    def rows(run: "xr.Dataset") -> Iterator[list[Any]]:
        whole = run.sel(segment="whole")
        for model, target in product(challengers(run), run.target.values):
            scores = [number(whole["correlation"].loc[name, target]) for name in (RIDGE, model)]
            yield [NAMES[model], spoken(target), *scores, *run["outcome"].loc[model, :, target].values]

    return _table(
        "pilot_outcomes",
        "The pilot's verdict",
        "Held-out correlation r, and the challenger's outcome under the registered rule (the 16–84 % band of "
        "its difference from ridge is above zero on both halves) and at 95 %, corrected for the targets.",
        ["Challenger", "Target", "Ridge r", "Its r", "Outcome", "At 95 %"],
        runs,
        rows,
    )


def by_half(runs: Runs) -> Table:
    def rows(run: "xr.Dataset") -> Iterator[list[Any]]:
        for model, half, target in product(challengers(run), ("early", "late"), run.target.values):
            both = run.sel(model=[RIDGE, model], segment=half, target=target)
            cell = both.sel(model=model)
            yield [
                *(NAMES[model], half, spoken(target), *map(number, both["correlation"].values)),
                *(number(cell["difference"]), band_text(cell, "registered"), band_text(cell, "strict")),
                *map(number, (*both["pattern_correlation"].values, *both["skill"].values)),
            ]

    return _table(
        "pilot_halves",
        "Challenger against ridge on each held-out half",
        "Pooled correlation r, averaged over seeds, with paired block-bootstrap bands of the difference. "
        "A half with under five blocks has no band. Skill is 1 − MSE/Var.",
        [
            *("Challenger", "Half", "Target", "Ridge r", "Its r", "Difference", "16–84 %", "95 %, corrected"),
            *("Ridge r, n ≠ 0", "Its r, n ≠ 0", "Ridge skill", "Its skill"),
        ],
        runs,
        rows,
    )


def controls(runs: Runs) -> Table:
    def rows(run: "xr.Dataset") -> Iterator[list[Any]]:
        for model, target in product(run.model.values, run.target.values):
            names = ("null_correlation", "null_highest", "equivariance_error")
            null, highest, error = (number(run[name].loc[model, target]) for name in names)
            yield [NAMES[model], spoken(target), null, highest, error and round(error, 5)]

    return _table(
        "pilot_controls",
        "Controls",
        "The null is the correlation with the inputs turned round in time; a real score lies well above it. "
        "It is left out where the held-out block is too short to turn. Equivariance error is the "
        "relative rms change when the input is rolled and the output rolled back; GAOT-lite is exact only "
        "for rolls by its latent stride.",
        ["Model", "Target", "Null r, mean", "Null r, highest", "Equivariance error"],
        runs,
        rows,
    )


def training(runs: Runs) -> Table:
    def rows(run: "xr.Dataset") -> Iterator[list[Any]]:
        for model, seed in product(challengers(run), run.seed.values.tolist()):
            job = run.sel(model=model, seed=seed)
            if (steps := number(job["steps"])) is None:
                yield [NAMES[model], seed, None, None, None, None, "failed"]
                continue
            best = job["validation_loss"].argmin("check")
            yield [
                *(NAMES[model], seed, int(steps), number(job["epochs"])),
                *(round(100 * job["check_progress"][best].item()), 100 * job["late_improvement"].item()),
                "yes" if job["converged"] else "no",
            ]

    return _table(
        "pilot_training",
        "Training and the convergence test",
        "Each network is scored with its best weights on the validation frames. The late gain is the fall of "
        "its best validation loss in the last 30 % of the schedule.",
        ["Challenger", "Seed", "Steps", "Epochs", "Best at (%)", "Late gain (%)", "Converged"],
        runs,
        rows,
    )


def protocol(about: dict[str, Any]) -> Table:
    rows = [[name.capitalize(), text] for name, text in about["protocol"]["rules"].items()]
    for run in about["protocol"]["runs"]:
        first, last = (f"{seconds * 1e6:.6g}" for seconds in run["time_range"])
        text = (
            f"{first} to {last} µs: {run['training_frames']} frames train and {run['held_out_frames']} are "
            f"held out. The slowest field decorrelates in {run['decorrelation_frames']:.3g} frames."
        )
        rows.append([f"Data: {run['name']}", text])
    spent = (
        f"{about['spent_seconds']:.0f} s of a {about['budget_seconds']:.0f} s budget, "
        f"in {about['attempts']} attempt(s), on {' and '.join(about['devices'])}"
    )
    rows += [["SHA-256", about["protocol_hash"]], ["Time spent", spent]]
    return Table(
        "pilot_protocol", "The protocol", "The rules were fixed before any result.", ["Item", "Text"], rows
    )


def all_tables(store: "xr.Dataset") -> Iterator[Table]:
    runs = runs_of(store)
    yield outcomes(runs)
    yield protocol(store.attrs)
    yield from (table(runs) for table in (by_half, controls, training))
    if uses := store.attrs["earlier_uses"]:
        yield Table(
            "pilot_earlier_uses",
            "Earlier uses of the held-out frames",
            "Every other registration and scoring in the ledger that held out any of the same frames. "
            "The more there are, the less a win means.",
            ["Run", "When", "What", "Folder"],
            [[use[key] for key in ("run", "when", "what", "folder")] for use in uses],
        )
