"""One-call plots of results: importing this module gives every Dataset the attribute `filament`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from ...storage.errors import InputError
from ...storage.files import Location
from .charts import Figure, Summary, Table
from .kinds import KINDS, section, source_label

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd


@xr.register_dataset_accessor("filament")
class ResultAccessor:
    """The report's figures and tables, from the result of `correlate`, `predict` or `pilot.run`."""

    def __init__(self, result: xr.Dataset) -> None:
        self._result = result

    def summary(self) -> Summary:
        return self._section().summarise(self._result)

    def contents(self) -> "pd.DataFrame":
        """The name, kind, title and choices of each figure and table."""
        import pandas as pd

        rows: dict[str, dict[str, Any]] = {}
        for item in self._section().describe(self._result):
            kind = type(item).__name__.lower()
            row = rows.setdefault(item.name, {"kind": kind, "title": item.title, "choices": {}})
            for key, value in item.variant.items():
                row["choices"][key] = list(dict.fromkeys([*row["choices"].get(key, []), value]))
        return pd.DataFrame.from_dict(rows, orient="index")

    def plot(
        self, name: str | None = None, *, save: Location | None = None, **choices: str
    ) -> "matplotlib.figure.Figure":
        """A figure, by default the first, as in `plot("distance_lag", field="Te")`.

        `save` names a .png, .pdf, .svg or .gif file to write as well.
        """
        from .static import Drawing, draw, house_style

        figure = self._find(Figure, name, choices)
        source = source_label(self._result.attrs["run_name"], self._result.attrs["synthetic"])
        if save is not None:
            draw(figure, Path(save).expanduser(), source=source)
        with house_style():
            return Drawing(figure, source).sheet

    def table(self, name: str | None = None, **choices: str) -> "pd.DataFrame":
        """A table, by default the headline one."""
        import pandas as pd

        table = self._find(Table, name, choices) if name or choices else self.summary().table
        return pd.DataFrame(list(table.rows), columns=pd.Index(table.columns))

    def _section(self) -> Any:
        if (kind := self._result.attrs.get("kind")) not in KINDS:
            raise InputError("This Dataset is not a result of correlate, predict or pilot run.")
        return section(kind)

    def _find(self, kind: type, name: str | None, choices: dict[str, str]) -> Any:
        seen: dict[str, list[dict[str, str]]] = {}
        for item in self._section().describe(self._result):
            if isinstance(item, kind):
                if name in (None, item.name) and all(
                    item.variant.get(k) == str(v) for k, v in choices.items()
                ):
                    return item
                seen.setdefault(item.name, []).append(item.variant)
        noun = kind.__name__.lower()
        if name in seen:
            raise InputError(f"The {noun} {name} has no variant {choices}. Choose among {seen[name]}.")
        raise InputError(f"There is no {noun} {name or choices}. Choose among {', '.join(seen)}.")
