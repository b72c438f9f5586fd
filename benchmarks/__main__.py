"""Runs the benchmark suites, and rewrites their tables in docs/performance.md."""

import argparse
import os
import platform
import re
import tempfile
from importlib import import_module
from pathlib import Path

import psutil

SUITES = (
    "ingest",
    "connection",
    "prediction",
    "report",
    "flow",
    "scaling",
    "neural",
    "event_rules",
    "event_search",
    "marfe",
)
PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
TIMES = ("s", "ms", "µs")
HEADER = "| Job | Ours | Peer | Peer ÷ ours | Reading alone | Target | Met |\n|---|---|---|---|---|---|---|"


def amount(value, unit):
    return "" if value is None else f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def row(result):
    peer = f"{result.peer_name}: {amount(result.peer, result.unit)}" if result.peer is not None else ""
    ratio = f"{result.peer / result.ours:.1f}×" if result.peer is not None and result.unit in TIMES else ""
    met = {True: "yes", False: "**no**", None: ""}[None if result.met is None else bool(result.met)]
    cells = result.job, amount(result.ours, result.unit), peer, ratio, amount(result.floor, result.unit)
    return "| " + " | ".join((*cells, result.target, met)) + " |"


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{os.cpu_count()} cores ({name[1] if name else platform.machine()}), {memory:.0f} GiB, "
        f"Python {platform.python_version()}, no GPU used"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: all of {', '.join(SUITES)}")
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that the suites run")
    parser.add_argument("--work", type=Path, help="keep generated data here; needs 60 GB")
    parser.add_argument("--write", action="store_true", help="rewrite the suites' tables in the docs")
    options = parser.parse_args()
    if (options.quick and options.write) or set(options.suites) - set(SUITES):
        parser.error(f"suites are {', '.join(SUITES)}, and --quick figures are not written")
    with tempfile.TemporaryDirectory(prefix="filament-tracer-benchmarks-") as scratch:
        os.environ["FILAMENT_TRACER_LEDGER"] = str(Path(scratch, "ledger"))
        work = options.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for suite in options.suites or SUITES:
            print(f"\n## {suite}\n\n{HEADER}", flush=True)
            rows = []
            for result in import_module(f".{suite}", __package__).measure(work, options.quick):
                rows.append(row(result))
                print(rows[-1], flush=True)
            if options.write:
                table = "\n".join((HEADER, *rows, "", f"`python -m benchmarks {suite}` on {hardware()}."))
                before, _, rest = PAGE.read_text().partition(start := f"<!-- {suite} -->\n")
                PAGE.write_text(f"{before}{start}{table}\n{rest[rest.index('<!-- end -->') :]}")


if __name__ == "__main__":
    main()
