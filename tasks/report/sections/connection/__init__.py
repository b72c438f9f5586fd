"""The summary, figures and tables of connection.zarr."""

from .comparison import compare
from .contents import describe
from .summary import summarise

__all__ = ["compare", "describe", "summarise"]
