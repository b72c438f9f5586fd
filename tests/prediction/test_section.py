"""The summary, figures and tables show the store's numbers."""

import json

import numpy as np
import pytest
from corpus_support import simple_geometry
from filament_tracer.storage.store import Provenance, open_store, store_writer
from filament_tracer.tasks.report.charts import Figure, Line
from filament_tracer.tasks.report.sections.prediction import compare, describe, summarise
from prediction_support import analyse, planted

SHOWN = ("correlation", "skill", "pattern_skill", "skill_inside_wall", "pattern_skill_inside_wall")
MASK = np.zeros((8, 5))
MASK[-1, 0] = 1


@pytest.fixture(scope="module")
def store():
    return analyse(planted(geometry=simple_geometry(8, 5, 9, penalty_mask=MASK)), lags="0,2")


def constant():
    corpus = planted(frames=120, fields=["Te"])
    corpus.values["Te"][:] = 1
    return analyse(corpus, lags="0")


CORNERS = {
    "only the plate's past": lambda: analyse(planted(), models="persistence", lags="1"),
    "one row, one angle": lambda: analyse(
        planted(geometry=simple_geometry(2, 3, 1, x_separatrix=1)), lags="0"
    ),
    "constant": constant,
}


def test_the_summary_gives_the_stores_numbers(store):
    summary, at = summarise(store), store.sel(model="tracer", target="outer_Te", lag=0)
    numbers = summary.numbers["models"]["tracer"]["targets"]["outer_Te"]
    pattern = at.part_skill.sel(part="pattern").item()
    assert (numbers["skill"], numbers["pattern_skill"]) == pytest.approx((at.skill.item(), pattern), abs=1e-3)
    assert summary.table.rows[-2] == ["outer Te", "tracer", *(numbers[key] for key in SHOWN)]
    assert f"outer Te with a held-out skill of {pattern:.2f}" in summary.findings[0]


def test_the_tables_give_the_stores_numbers(store):
    def last_row(name, **variant):
        (table,) = (item for item in items if item.name == name and item.variant == variant)
        return table.rows[-1]

    items, at = list(describe(store)), store.sel(target="outer_Te", part="pattern")
    row = last_row("prediction_atlas", model="identity", score="skill, n ≠ 0")
    assert row[0] == "outer Te"
    assert row[1:] == pytest.approx(at.part_skill.sel(model="identity").values, abs=1e-3)
    row = last_row("prediction_differences", model="persistence", score="skill", modes="n ≠ 0", lag="4 µs")
    own, ridge = at.part_skill.sel(model=["persistence", "mode_ridge"], lag=2).values
    assert row[1] == pytest.approx(own - ridge, abs=1e-3)


@pytest.mark.parametrize("case", ["usual", *CORNERS])
def test_every_figure_is_well_formed(store, case):
    own = CORNERS[case]() if case in CORNERS else store
    summary = summarise(own)
    json.dumps(summary.numbers, allow_nan=False)
    assert "nan" not in " ".join(summary.findings)
    items = [*describe(own), *compare({"first": own, "second": own})]
    assert len({(item.name, *item.variant.values()) for item in items}) == len(items)
    for item in items:
        if isinstance(item, Figure):
            layers = (layer for row in item.rows for panel in row for layer in panel.layers)
            assert all(np.shape(one.x) == np.shape(one.y) for one in layers if isinstance(one, Line)), (
                item.name
            )
        else:
            assert all(len(row) == len(item.columns) for row in item.rows), item.name


def test_stores_with_other_targets_models_and_lags_are_compared(store, tmp_path):
    stores = {"first": store, "second": analyse(planted(fields=["Te", "q"]), models="identity", lags="1")}
    for name, one in stores.items():
        with store_writer(tmp_path / name, Provenance("prediction", {}, name)) as writer:
            writer.write(one[["skill", "part_skill", "part_correlation", "score_interval"]])
            writer.commit()
    *_, table = compare({name: open_store(tmp_path / name) for name in stores})
    last = dict(zip(table.columns, table.rows[-1], strict=True))
    assert (last["run"], last["model"], last["inner Ne"]) == ("second", "identity", None)
    assert last["outer Te"] == pytest.approx(0.8, abs=0.05)
