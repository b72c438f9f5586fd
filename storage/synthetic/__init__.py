"""Synthetic Hermes-3 runs in real BOUT++ layout, with planted truths, for tests and benchmarks."""

from .files import write_run
from .specification import SyntheticRun

__all__ = ["SyntheticRun", "write_run"]
