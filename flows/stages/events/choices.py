"""Checks the machines, phenomena and sources that a user names against a catalog."""

from collections.abc import Collection, Iterable

from ....storage.catalog import Catalog
from ....storage.errors import InputError
from ....storage.tables import key


def machines_of(catalog: Catalog) -> list[str]:
    tables = (catalog.read(["machine"]), catalog.logbook())
    labelled = {name for table in tables for name in table["machine"].unique().to_pylist()}
    return sorted(labelled | {machine for machine, _ in catalog.shots()})


def choose_machine(catalog: Catalog, given: str | None) -> str:
    known = machines_of(catalog)
    if given is None:
        if len(known) != 1:
            raise InputError(f"Say which machine with --machine, as in --machine {(known or ['mast'])[0]}.")
        return known[0]
    if same := [name for name in known if key(name) == key(given)]:
        return same[0]
    from ....storage.shots.profile import load_profile

    return load_profile(given).name


def check_sources(catalog: Catalog, names: Iterable[str], known: Collection[str], option: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(
                f"{catalog.path} has no such labels from '{name}'. "
                + (f"Give {option} one of: {', '.join(known)}." if known else "Label or import some first.")
            )
