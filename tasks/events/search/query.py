"""Queries such as "tearing during H-mode" or "ELM after L-H within 50 ms"."""

import math
import re
from dataclasses import dataclass

from ....storage.errors import InputError
from ....storage.tables import SECONDS, clean, time_unit
from ..lexicon import Term, parse_term

MAX_QUERY = 500
_WORDS = re.compile(r"\b(during|in|with|without|before|after|between|within)\b", re.IGNORECASE)
_TIME = r"([-+]?(?:\d+\.?\d*|\.\d+))\s*([^\W\d]*)"


@dataclass(frozen=True)
class Condition:
    relation: str
    """during, without, before or after."""
    term: Term
    within_ms: float = math.inf


@dataclass(frozen=True)
class Query:
    subject: Term
    conditions: tuple[Condition, ...] = ()
    start_ms: float = -math.inf
    end_ms: float = math.inf


def parse_query(text: str) -> Query:
    if len(text) > MAX_QUERY:
        raise InputError(f"The query is over the limit of {MAX_QUERY} characters. Shorten it.")
    if re.search(r"\b(or|not|and(?!\s*[-+.\d]))\b", text, re.IGNORECASE):
        raise InputError("Join phenomena with during, without, before or after, as in: ELM during sawteeth.")
    subject, *rest = (part.strip() for part in _WORDS.split(clean(text)))
    conditions: list[Condition] = []
    start, end = -math.inf, math.inf
    for word, words in zip(map(str.lower, rest[::2]), rest[1::2], strict=True):
        if word == "between":
            first, last = _range(words)
            start, end = max(start, first), min(end, last)
        elif word == "within":
            if not conditions or conditions[-1].relation not in ("before", "after"):
                raise InputError("'within' follows an order, as in: ELM after L-H within 50 ms.")
            conditions[-1] = Condition(conditions[-1].relation, conditions[-1].term, _milliseconds(words))
        elif word == "before" and re.fullmatch(_TIME, words):
            end = min(end, _milliseconds(words))
        elif word == "after" and re.fullmatch(_TIME, words):
            start = max(start, _milliseconds(words))
        else:
            conditions.append(Condition("during" if word in ("in", "with") else word, parse_term(words)))
    if start >= end:
        raise InputError(f"No time is both after {start:g} ms and before {end:g} ms. Check the query.")
    return Query(parse_term(subject), tuple(conditions), start, end)


def _milliseconds(text: str) -> float:
    match = re.fullmatch(_TIME, text)
    unit = time_unit(match[2]) if match else None
    if not match or not unit:
        raise InputError(f"'{text}' is not a time with a unit. Write it as in 300 ms or 0.3 s.")
    return float(match[1]) * SECONDS[unit] / SECONDS["ms"]


def _range(text: str) -> tuple[float, float]:
    match = re.fullmatch(rf"{_TIME}\s+and\s+{_TIME}", text, re.IGNORECASE)
    if not match:
        raise InputError(f"'between {text}' is not a range of time. Write it as in: between 200 and 400 ms.")
    return _milliseconds(f"{match[1]} {match[2] or match[4]}".strip()), _milliseconds(
        f"{match[3]} {match[4]}"
    )
