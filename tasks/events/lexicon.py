"""What people call each phenomenon and regime, in tables, queries and logbooks."""

import difflib
import re
from dataclasses import dataclass

from ...storage.errors import InputError
from ...storage.labels import EVENTS
from ...storage.tables import key


@dataclass(frozen=True)
class Term:
    event: str
    category: str = ""

    def __str__(self) -> str:
        return f"{self.event}:{self.category}" if self.category else self.event


NAMES = {
    Term("elm"): ("ELM", "ELMy", "ELMing", "edge localized mode", "edge localised mode"),
    Term("tearing"): ("tearing", "tearing mode", "TM", "NTM", "neoclassical tearing mode"),
    Term("tearing", "locked mode"): ("locked mode",),
    Term("tearing", "rotating mode"): ("rotating mode",),
    Term("sawtooth"): ("sawtooth", "sawteeth", "sawtoothing", "sawtooth oscillation", "sawtooth crash"),
    Term("detachment"): ("detachment", "detached"),
    Term("rwm"): ("RWM", "resistive wall mode"),
    Term("ae"): ("AE", "TAE", "RSAE", "Alfvén eigenmode", "Alfven eigenmode"),
    Term("marfe"): ("MARFE",),
    Term("confinement"): ("confinement",),
    Term("confinement", "L"): ("L mode",),
    Term("confinement", "H"): ("H mode",),
    Term("confinement", "QH"): ("QH", "QH mode", "quiescent H mode"),
    Term("confinement", "WPQH"): ("WPQH", "WPQH mode", "wide pedestal QH"),
    Term("confinement", "L-H"): ("L H", "L H transition"),
    Term("confinement", "H-L"): ("H L transition", "back transition"),
}
TRANSITIONS = {"L-H": ("L", "H"), "H-L": ("H", "L")}

_TERMS = {key(name) + plural: term for term, names in NAMES.items() for name in names for plural in ("", "s")}
_REGIMES = {key(term.category): term for term in NAMES if term.category}
_REGIMES |= {"low": _REGIMES["l"], "high": _REGIMES["h"]}


def find_term(text: str, regimes: bool = False) -> Term | None:
    """The phenomenon that `text` names. With `regimes`, so does H, high or high (H)."""
    return _TERMS.get(key(text)) or (_REGIMES.get(key(without_remark(text))) if regimes else None)


def without_remark(text: str) -> str:
    """`uncertain (weak line)` without its brackets."""
    return re.sub(r"(?<=\S)\s*\(.*\)$", "", text)


def parse_term(text: str) -> Term:
    """A name, or `name:category` as in `elm:Type I`."""
    name, _, category = text.partition(":")
    term = find_term(name, regimes=True)
    if term is None:
        near = difflib.get_close_matches(key(name), _TERMS, n=1)
        hint = f"Did you mean '{NAMES[_TERMS[near[0]]][0]}'? " if near else ""
        raise InputError(
            f"'{name.strip()}' is not a phenomenon. {hint}Use {', '.join(EVENTS)}, L-mode or H-mode."
        )
    if not category.strip():
        return term
    regime = find_term(category, regimes=True)
    return regime if regime and regime.event == term.event else Term(term.event, category.strip())


def mention_pattern(term: Term) -> str:
    """A regular expression for the term as whole words."""
    names = NAMES.get(term) or NAMES[Term(term.event)]
    return r"\b(" + "|".join(name.replace(" ", r"[\s_>–-]*") for name in names) + r")s?\b"
