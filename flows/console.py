"""What commands print: progress and notes on stderr, results on stdout. Users' text is never markup."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import count
from typing import TYPE_CHECKING

from rich.console import Console

from ..tasks.report.charts import Summary, Table, cell_text

if TYPE_CHECKING:
    from rich.progress import Progress

output = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True)

progress_listener: ContextVar[Callable[[str, float], None] | None] = ContextVar("progress", default=None)
"""Also told the label and finished fraction of each progress bar; flows pass these on to the UI."""

shot_prefix: ContextVar[str] = ContextVar("shot_prefix", default="")
"""Starts every message, while several shots run at once."""


def note(text: str) -> None:
    messages.print(shot_prefix.get() + text, soft_wrap=True)


def warn(text: str) -> None:
    messages.print(f"{shot_prefix.get()}Warning: {text}", style="yellow", soft_wrap=True)


_bars_lock = threading.Lock()


@cache
def _bars() -> "Progress":
    """One display for all bars, since shots that run side by side share a terminal."""
    from rich import progress as bars

    title = bars.TextColumn("{task.description}", markup=False)
    columns = (title, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
    return bars.Progress(*columns, console=messages, refresh_per_second=4)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a progress bar; call what is yielded once per finished step."""
    listener, finished, bars = progress_listener.get(), count(1), _bars()
    with _bars_lock:
        task = bars.add_task(shot_prefix.get() + label, total=total)
        bars.start()

    def advance() -> None:
        bars.advance(task)
        if listener:
            listener(label, next(finished) / total)

    try:
        yield advance
    finally:
        with _bars_lock:
            if len(bars.task_ids) == 1:
                bars.stop()
            bars.remove_task(task)


def show_table(table: Table) -> None:
    from rich import box
    from rich.table import Column
    from rich.table import Table as RichTable

    columns = (Column(name, overflow="fold") for name in table.columns)
    shown = RichTable(*columns, title=table.title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in table.rows:
        shown.add_row(*map(cell_text, row))
    output.print(shown)


def show_summary(summary: Summary) -> None:
    show_table(summary.table)
    for warning in summary.warnings:
        warn(warning)
