"""Annotations that commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

FLAT = Parameter(name="*")
"""Marks a settings model whose fields are the command's options."""

Out = Annotated[Path, Parameter(help="The folder for results: new, empty, or written by an earlier command.")]
Cluster = Annotated[
    str | None,
    Parameter(help="Where to compute: a cluster's name, a YAML file or tcp://HOST:PORT. Default: here."),
]
