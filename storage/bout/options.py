"""A run's options, from BOUT.inp and BOUT.settings."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError

FILES = ("BOUT.inp", "BOUT.settings")
"""The later wins: it records what ran, the command line included."""
MAX_BYTES = 1_000_000

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_TOKEN = re.compile(r"(?P<number>(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)|(?P<name>(`[^`]*`|\\.|[\w:])+)")


@dataclass(frozen=True)
class Options:
    """Values by lower-case `section:key`."""

    values: dict[str, str]
    files: tuple[Path, ...] = ()
    overridden: frozenset[str] = frozenset()
    _asked: set[str] = field(default_factory=set, compare=False)

    @property
    def unused(self) -> list[str]:
        """The overrides that nothing has asked for."""
        return sorted(self.overridden - self._asked)

    def text(self, key: str) -> str | None:
        self._asked.add(key.lower())
        return self.values.get(key.lower())

    def number(self, key: str, default: Any = None) -> Any:
        """An option's value, which may be arithmetic on other options, as in `1/1836` or `2 * d:AA`."""
        if self.text(key) is None:
            return default
        try:
            return self._evaluate(key.lower(), {})
        except SyntaxError, KeyError, ValueError, ArithmeticError, RecursionError, MemoryError:
            place = "--bout-options" if key.lower() in self.overridden else self.files[-1]
            raise InputError(
                f"{place}: '{key} = {self.text(key)}' is not a number. "
                f"Give one with --bout-options {key}=VALUE."
            ) from None

    def _evaluate(self, key: str, known: dict[str, float]) -> float:
        def substitute(token: re.Match[str]) -> str:
            if token["number"]:
                return repr(float(token["number"]))
            name = re.sub(r"[`\\]", "", token["name"])
            for found in (f"{key.rpartition(':')[0]}:{name}", name.lstrip(":")):
                if found in self.values:
                    return f"({self._evaluate(found, known)!r})"
            return repr({"pi": math.pi, "π": math.pi}[name])

        def value(node: ast.expr) -> float:
            if isinstance(node, ast.BinOp):
                return _OPERATORS[type(node.op)](value(node.left), value(node.right))
            if isinstance(node, ast.UnaryOp):
                return _OPERATORS[type(node.op)](value(node.operand))
            if isinstance(node, ast.Constant) and isinstance(node.value, float):
                return node.value
            raise ValueError(key)

        self._asked.add(key)
        if key not in known:
            arithmetic = _TOKEN.sub(substitute, self.values[key].lower()).replace("^", "**")
            known[key] = value(ast.parse(arithmetic, mode="eval").body)
        return known[key]


def read_options(folders: Iterable[Path], overrides: Iterable[str] = ()) -> Options:
    """The options in the first of `folders` that has any, under `key=value` overrides."""
    found: dict[Path, dict[str, str]] = {}
    for folder in folders:
        paths = (folder / name for name in FILES)
        # An empty file is a failed copy, not a run with every default.
        if found := {path: values for path in paths if path.is_file() and (values := _parse(path))}:
            break
    written = {key: value for values in found.values() for key, value in values.items()}
    given = dict(_pair(override) for override in overrides)
    return Options(written | given, tuple(found), frozenset(given))


def _pair(line: str, section: str = "") -> tuple[str, str]:
    key, equals, value = line.partition("=")
    parts = (part.strip(' \t"') for part in f"{section}:{key}".lower().split(":"))
    return ":".join(filter(None, parts)), value.strip(" \t\"'") if equals else "true"


def _parse(path: Path) -> dict[str, str]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the 1 MB limit for BOUT++ options. Check the file.")
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text, which is what BOUT++ reads. Save it as UTF-8.")
    values, section, pending, depth = {}, "", [], 0
    for number, line in enumerate(text.split("\n"), 1):
        pending.append(re.split("[#;]", line)[0])
        depth += sum(map(pending[-1].count, "([")) - sum(map(pending[-1].count, ")]"))
        if depth > 0:
            continue  # a value goes on until its brackets close
        line, pending, depth = " ".join(" ".join(pending).split()), [], 0
        if line.startswith("["):
            if not line.endswith("]"):
                raise InputError(f"{path}, line {number}: '{line}' is not a [section]. Correct it.")
            section = line[1:-1]
        elif line:
            key, value = _pair(line, section)
            values[key] = value
    if pending:
        raise InputError(f"{path}: a bracket in '{pending[0].strip()}' is never closed. Correct it.")
    return values
