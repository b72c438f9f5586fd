"""What a finished run shows in the Prefect UI."""

import base64
import re
import string
from collections.abc import Iterable, Mapping
from pathlib import Path

from prefect.artifacts import create_image_artifact, create_markdown_artifact, create_table_artifact

from ...tasks.report.charts import Summary, Table, cell_text


def _literal(text: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(f"([{re.escape(string.punctuation)}])", r"\\\1", " ".join(str(text).split()))


def publish_table(table: Table) -> None:
    rows = [dict(zip(table.columns, map(cell_text, row), strict=True)) for row in table.rows]
    create_table_artifact(rows, description=_literal(table.title))


def publish(
    name: str, where: Path, summaries: Iterable[Summary], figures: Mapping[str, Path] | None = None
) -> None:
    """The findings and where the results are, each headline table, and the key figures."""
    lines = [f"# {_literal(name)}", f"Results: {_literal(where)}"]
    for summary in summaries:
        lines += [f"- {_literal(finding)}" for finding in summary.findings]
        lines += [f"- **Warning:** {_literal(warning)}" for warning in summary.warnings]
        publish_table(summary.table)
    for title, figure in (figures or {}).items():
        encoded = base64.b64encode(figure.read_bytes()).decode()
        create_image_artifact(f"data:image/png;base64,{encoded}", description=_literal(title))
    create_markdown_artifact("\n\n".join(lines), description="Findings")


def publish_report(page: Path) -> None:
    from ...tasks.report.kinds import source_label
    from ...tasks.report.results import open_results
    from ..stages.report import key_figures

    results = open_results(page.parent)
    name = source_label(results.name, results.synthetic)
    publish(name, page, results.summaries.values(), key_figures(page.parent))
