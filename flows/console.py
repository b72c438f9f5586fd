"""What commands print: progress and notes on stderr, results on stdout. Users' text is never markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from rich.console import Console

if TYPE_CHECKING:
    from ..tasks.report.charts import Summary, Table

output = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True)

progress_listener: ContextVar[Callable[[str, float], None] | None] = ContextVar("progress", default=None)
"""Also told the label and finished fraction of each progress bar; flows pass these on to the UI."""


def note(text: str) -> None:
    messages.print(text, soft_wrap=True)


def warn(text: str) -> None:
    messages.print(f"Warning: {text}", style="yellow", soft_wrap=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a progress bar; call what is yielded once per finished step."""
    from rich import progress as bars

    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
    listener = progress_listener.get()
    title = bars.TextColumn("{task.description}", markup=False)
    with bars.Progress(title, *columns, console=messages, refresh_per_second=4) as display:
        task = display.add_task(label, total=total)

        def advance() -> None:
            display.advance(task)
            if listener:
                listener(label, display.tasks[0].completed / total)

        yield advance


def cell_text(value: Any) -> str:
    if value is None or value != value:
        return "–"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def show_table(table: "Table") -> None:
    from rich import box
    from rich.table import Column
    from rich.table import Table as RichTable

    columns = (Column(name, overflow="fold") for name in table.columns)
    shown = RichTable(*columns, title=table.title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in table.rows:
        shown.add_row(*map(cell_text, row))
    output.print(shown)


def show_summary(summary: "Summary") -> None:
    show_table(summary.table)
    for warning in summary.warnings:
        warn(warning)
