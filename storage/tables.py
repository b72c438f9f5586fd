"""The one reader of tables as people save them (CSV, TSV, text, Excel, Parquet), and one safe CSV writer."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError
from .files import Location, atomic

MAX_TEXT_BYTES = 200_000_000
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
_TIME_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "μs", "usec", "microsecond", "microseconds"), "us"),
}
_BLANKS = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_HEAD_ROWS = 1000
_NUMERIC = re.compile(r"\s*[-+−]?[.,]?\d")
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED = re.compile(rf"(.+?)(?:\s+in)?[\s_/,.-]+({'|'.join(_TIME_UNITS)})", re.IGNORECASE)
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other} '])\d{{3}}(\2\d{{3}})*)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
"""By decimal mark. A number groups its thousands by one sign only, so 1 548,125 is no million."""
_TIMED = re.compile(rf"(.*\d)\s*({'|'.join(_TIME_UNITS)})")

Row = tuple[int, list[str]]


def clean(text: str) -> str:
    """Text without padding, with accents, full-width forms and odd spaces spelt one way."""
    return unicodedata.normalize("NFKC", text).replace("\0", "").strip()


def key(text: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", clean(text).casefold())


def time_unit(text: str) -> str | None:
    """ "s", "ms" or "us", however it is spelt."""
    return _TIME_UNITS.get(key(text))


def _name_and_unit(heading: str) -> tuple[str, str]:
    match = _BRACKETED.fullmatch(clean(heading)) or _SUFFIXED.fullmatch(clean(heading))
    return (match[1], match[2].strip()) if match else (heading, "")


@dataclass(frozen=True)
class Table:
    """One table of a file. Columns are addressed by the headings that `find` returns."""

    origin: str
    """The file, and the sheet if it has sheets."""
    headings: Sequence[str]
    columns: Sequence[Any]
    """Lists of text, or arrays from a Parquet file."""
    lines: Sequence[int]
    units_row: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, *names: str) -> str | None:
        """The heading of the first of `names` that is a column, whatever its case, spacing or unit."""
        for name in map(key, names):
            found = [heading for heading in self.headings if key(heading) == name]
            found = found or [heading for heading in self.headings if key(_name_and_unit(heading)[0]) == name]
            if len(found) > 1:
                raise InputError(f"{self.origin} has both '{found[0]}' and '{found[1]}'. Rename one column.")
            if found:
                return found[0]
        return None

    def unit(self, heading: str) -> str:
        """The unit in the heading, as in `Start (ms)` or `t_start_ms`, or anywhere below it; else ""."""
        below = clean(self.units_row[self.headings.index(heading)]).strip("()[]-") if self.units_row else ""
        below = self._unit_in_cells(heading) or below
        within = _name_and_unit(heading)[1]
        if below and within and (time_unit(below) or below) != (time_unit(within) or within):
            raise InputError(f"{self.origin}: '{heading}' has the unit '{below}' below it. Keep one unit.")
        return within or below

    def _unit_in_cells(self, heading: str) -> str:
        """The unit of time that every cell ends with, as in `330 ms`."""
        if not _TIMED.fullmatch(clean(str(next(iter(self.columns[self.headings.index(heading)]), "")))):
            return ""
        units = {match and match[2] for match in map(_TIMED.fullmatch, filter(None, self.texts(heading)))}
        if len(units) > 1:
            raise InputError(f"{self.origin}: the cells under '{heading}' differ in their unit. Use one.")
        return units.pop() or ""

    def rows(self, keep: Sequence[bool]) -> Table:
        columns = [
            column[np.array(keep, bool)] if isinstance(column, np.ndarray) else list(compress(column, keep))
            for column in self.columns
        ]
        return replace(self, columns=columns, lines=list(compress(self.lines, keep)))

    def where(self, row: int) -> str:
        return f"{self.origin}, line {self.lines[row]}"

    def texts(self, heading: str) -> list[str]:
        cells = self.columns[self.headings.index(heading)]
        return ["" if cell is None or cell != cell else clean(str(cell)) for cell in cells]

    def numbers(self, heading: str) -> np.ndarray:
        """A column as float64, with NaN for empty cells. Any other cell that is no number is an error."""
        cells = self.columns[self.headings.index(heading)]
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "mM":
            raise InputError(
                f"{self.origin}: '{heading}' holds dates or durations. Save it as plain numbers."
            )
        if (isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub") or "," not in self._decimal_marks:
            try:
                return np.asarray(cells, np.float64)
            except ValueError, TypeError:
                pass
        unit = self._unit_in_cells(heading)
        texts = [text.removesuffix(unit).strip() for text in self.texts(heading)]
        marks = _decimal_marks(texts) or self._decimal_marks
        return np.array([self._number(text, row, heading, marks) for row, text in enumerate(texts)], float)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return _decimal_marks(c for column in self.columns for c in column[:_HEAD_ROWS] if isinstance(c, str))

    def _number(self, text: str, row: int, heading: str, usual_marks: set[str]) -> float:
        if text.casefold() in _BLANKS:
            return np.nan
        digits = text.replace("−", "-")
        marks = [mark for mark in ".," if _WRITTEN_WITH[mark].fullmatch(digits)]
        if _EITHER_MARK.fullmatch(digits):
            marks = list(usual_marks or ("." if "." in digits else ""))
            if len(marks) != 1 or (marks == [","] and "." in digits):
                raise InputError(
                    f"{self.where(row)}: '{text}' under '{heading}' could be a decimal or thousands. "
                    "Save numbers with a decimal point and no thousands separator."
                )
        try:
            return float(re.sub(rf"[^-+\deE{marks[0]}]", "", digits).replace(",", ".") if marks else digits)
        except ValueError:
            raise InputError(
                f"{self.where(row)}: '{text}' under '{heading}' is not a plain number."
            ) from None


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that the cells use beyond doubt: 0,125 does, 1,125 does not."""
    numeric = (clean(cell).replace("−", "-") for cell in set(cells) if _NUMERIC.match(cell))
    telling = [cell for cell in numeric if not _EITHER_MARK.fullmatch(cell)]
    return {m for m in ".," if any(m in cell and _WRITTEN_WITH[m].fullmatch(cell) for cell in telling)}


def read_tables(path: Location, known: Collection[str]) -> list[Table]:
    """Every table in a file. A row that has one of the `known` column names, and no number, starts one."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    suffix, keys = path.suffix.lower(), set(map(key, known))
    if suffix in (".parquet", ".pq"):
        return [_parquet(path)]
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that cannot be read. Save it as .xlsx or as CSV UTF-8.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the 200 MB limit for a text or Excel table. Save it as Parquet.")
    sheets = _sheets(path) if suffix in (".xlsx", ".xlsm") else [(str(path), _text_rows(path, keys))]
    tables = [table for origin, rows in sheets for table in _split(origin, rows, keys)]
    if not tables:
        raise InputError(
            f"{path} has no table with rows below a heading such as {', '.join(islice(known, 4))}. "
            "Check that it is the right file, and that its columns are named."
        )
    return tables


def read_table(path: Location, known: Collection[str]) -> Table:
    """The only table in a file."""
    first, *others = read_tables(path, known)
    if others:
        raise InputError(f"{others[0].where(0)} is in a second table. Keep one table in the file.")
    return first


def _parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            table = pq.ParquetFile(file).read()
    except (ValueError, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Export it again.") from None
    return Table(
        str(path), table.column_names, [c.to_numpy() for c in table.columns], range(1, len(table) + 1)
    )


def _sheets(path: Path) -> list[tuple[str, list[Row]]]:
    import openpyxl

    try:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some writers record a wrong size
                rows = (["" if cell is None else str(cell) for cell in row] for row in sheet.values)
                sheets.append((f"{path}, sheet {sheet.title}", list(enumerate(rows, 1))))
            return sheets
    except zipfile.BadZipFile, KeyError, ValueError, SyntaxError:
        raise InputError(f"{path} is not an Excel workbook. Save it again as .xlsx or CSV UTF-8.") from None


def _text_rows(path: Path, keys: set[str]) -> list[Row]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None

    def rows(part: str, separator: str, strict: bool) -> Iterator[Row]:
        part = part.replace("\t", " ") if separator == " " else part
        reader = csv.reader(io.StringIO(part), delimiter=separator, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for cells in reader:
                if cells and cells[0] == "#" and separator == " " and _names_a_column(cells[1:2], keys):
                    del cells[0]  # numpy.savetxt writes its header as a comment
                yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{path}, line {line}: a quotation mark is unpaired. Close or remove it."
            ) from None

    def width(separator: str) -> int:
        head = islice(rows(text[:100_000], separator, strict=False), _HEAD_ROWS)
        return max((len(cells) for _, cells in head if _names_a_column(cells, keys)), default=0)

    separator = max(",;\t|", key=width)
    if width(separator) < 2 and width(" ") > 1 and not re.search(r"[,;|].*\n?\Z", text[-1000:]):
        separator = " "
    return list(rows(text, separator, strict=True))


def _names_a_column(cells: Sequence[str], keys: set[str]) -> bool:
    words = (cell for cell in cells if not _NUMERIC.match(cell))
    return any(key(cell) in keys or key(_name_and_unit(cell)[0]) in keys for cell in words)


def _split(origin: str, rows: list[Row], keys: set[str]) -> Iterator[Table]:
    rows = [row for row in rows if any(map(str.strip, row[1])) and not row[1][0].startswith("```")]
    worded = (index for index, (_, cells) in enumerate(rows) if not any(map(_NUMERIC.match, cells)))
    starts = [index for index in worded if _names_a_column(rows[index][1], keys)]
    # Channels may be named by number, as in `time,1,2,3`.
    starts = starts or [i for i, row in enumerate(rows[:_HEAD_ROWS]) if _names_a_column(row[1], keys)][-1:]
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=False):
        headings = [clean(cell) for cell in rows[start][1]]
        while not headings[-1]:
            headings.pop()
        body = [row for row in rows[start + 1 : stop] if not _is_comment(row[1])]
        for line, cells in body:
            if len(cells) != len(headings):
                if any(map(str.strip, cells[len(rows[start][1]) :])):
                    raise InputError(
                        f"{origin}, line {line} has more cells than the heading on line {rows[start][0]}. "
                        "Name every column, and quote any cell that holds the separator."
                    )
                cells[:] = (cells + [""] * len(headings))[: len(headings)]
        units = body.pop(0)[1] if body and _holds_units(body[0][1]) else ()
        if body:
            columns = [[cells[index] for _, cells in body] for index in range(len(headings))]
            yield Table(origin, headings, columns, [line for line, _ in body], units)


def _is_comment(cells: Sequence[str]) -> bool:
    """Words after a #. A spreadsheet's #DIV/0! is no comment, nor is a row that holds numbers."""
    if not cells[0].startswith("#"):
        return False
    return cells[0] == "#" or (
        bool(re.match(r"#(\s|.?[a-z])", cells[0])) and not any(map(_NUMERIC.match, cells))
    )


def _holds_units(cells: Sequence[str]) -> bool:
    if any(re.fullmatch(r"[-+\d\s.,eE]*\d\s*", cell) for cell in cells):
        return False
    return any(map(time_unit, cells)) or not any(map(key, cells))  # a row of dashes has no unit at all


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """CSV in which a spreadsheet takes no text for a formula. None and NaN are empty cells."""

    def safe(value: Any) -> Any:
        if isinstance(value, str):
            return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
        return None if value != value else value

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(safe, columns))
    writer.writerows(map(safe, row) for row in rows)
    return text.getvalue()


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write `csv_text` whole or not at all, with the byte-order mark by which Excel knows UTF-8."""
    with atomic(path) as temporary:
        temporary.write_text(csv_text(columns, rows), encoding="utf-8-sig", newline="")
