import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from filament_tracer.storage import tables
from filament_tracer.storage.errors import InputError
from filament_tracer.storage.tables import read_table, read_tables, write_csv

SAME = {
    "plain": "time_ms,value\n0.5,1200.25\n1.5,-3\n",
    "windows": "\ufeffTime (ms),VALUE\r\n0.5,1200.25\r\n1.5,-3\r\n,\r\n",
    "old mac": "time [ms],value\r0.5,1200.25\r1.5,-3",
    "german": "sep=;\nTime in ms;Value;\n0,5;1.200,25;\n1,5;-3;\n",
    "french": "time/ms\tvalue\n0,5\t1\u00a0200,25\n\n1,5\t−3\n",
    "thousands": 'time_ms,value\n0.5,"1,200.25"\n1.5,-3\n',
    "title and units": "My export\nShot,30421\n\ntime,value\n(ms),V\n0.5,1200.25\n1.5,-3\n",
    "savetxt": "# time_ms value\n5e-1  1200.25\n# shot 3 was bad\n1.5 -3\n",
    "units in cells": "time,value\n0.5 ms,1200.25\n1.5ms,-3\n",
    "dashes for units": "time_ms,value\n-,-\n0.5,1200.25\n1.5,-3\n",
    "comment": "time_ms,value\n0.5,1200.25\n# checked twice\n1.5,-3\n",
}


def saved(folder, text, name="table.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def check(table):
    assert table.unit(table.find("time")) == "ms"
    assert table.numbers(table.find("time")).tolist() == [0.5, 1.5]
    assert table.numbers(table.find("value")).tolist() == [1200.25, -3]


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_text_as_people_save_it(tmp_path, text):
    check(read_table(saved(tmp_path, text), ["time"]))


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("time;value\n1 548,125;3\n", [1548.125]),
        ("time;value\n1'548.125;3\n", [1548.125]),
        ("time;value\n1,548,125;3\n", [1548125]),
        ("time;version\n1,125;2.1\n-0,5;2.1\n", [1.125, -0.5]),
    ],
)
def test_three_decimals_are_not_thousands(tmp_path, text, times):
    assert read_table(saved(tmp_path, text), ["time"]).numbers("time").tolist() == times


def test_excel_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("data")
    for row in (["A title"], [], [None, "Time (ms)", "Value"], [None, 0.5, 1200.25], [None, "1.5", -3]):
        sheet.append(row)
    book.save(tmp_path / "a.XLSX")
    pd.DataFrame({"value": [1200.25, -3]}, pd.Index([0.5, 1.5], name="time_ms")).to_parquet(
        tmp_path / "a.parquet"
    )
    check(read_table(tmp_path / "a.XLSX", ["time"]))
    check(read_table(tmp_path / "a.parquet", ["time"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time;value\n1,250;3\n", "line 2: '1,250' .* decimal or thousands"),
        ("time;value\n1.250;3,5\n", "line 2: '1.250' .* decimal or thousands"),
        ("time,value\n0,5,3\n", "line 2 has more cells"),
        ("time,value\n1,2\n#DIV/0!,#REF!\n", "line 3: '#DIV/0!'"),
        ("time,value\n1,2\n# 3,4\n", "line 3: '# 3'"),
        ('time,value\n1,"2\n3,4\n', "line 2: a quotation mark"),
        ("time,value\n1,2\n\ntime,other\n3,4\n", "second table"),
        ("time_s,time_ms\n1,2\n", "both 'time_s' and 'time_ms'"),
        ("time,é\n1,2\n".encode("cp1252"), "not UTF-8"),
        ("time,value\n1 s,2\n3 ms,4\n", "differ in their unit"),
        ("", "no table"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table = read_table(saved(tmp_path, text), ["time"])
        table.numbers(table.find("time"))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.xls"])
def test_files_of_another_kind(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_table(saved(tmp_path, "time,value\n1,2\n", name), ["time"])


def test_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        read_table(saved(tmp_path, SAME["plain"]), ["time"])


def test_two_tables_blanks_and_numbered_channels(tmp_path):
    first, second = read_tables(saved(tmp_path, "time,a\n1,n/a\n2\nstart,end,b\n3,4,x\n"), ["time", "start"])
    assert np.isnan(first.numbers("a")).all() and second.texts("b") == ["x"]
    assert second.where(0).endswith("line 5")
    assert read_table(saved(tmp_path, "time,1,2\n0,5,6\n"), ["time"]).numbers("2").tolist() == [6]


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "a.csv", ["=a", "b"], [["@SUM(1)", -1.5], ["é,\n", np.nan]])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=a", "b"], ["'@SUM(1)", "-1.5"], ["é,\n", ""]]
