"""What a cluster's YAML file may say, and where the shipped ones are."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def _one_word(text: str) -> str:
    if not re.fullmatch(r"[\w.,:=&|*+@\[\]()-]+", text):
        raise ValueError(f"{text!r} must be one word, without spaces or quotes")
    return text


def _directive(text: str) -> str:
    if not re.fullmatch(r"-[^\r\n]+", text):
        raise ValueError(f"{text!r} must be one sbatch option, such as --exclusive")
    return text


def _seconds(walltime: str) -> int:
    """A time as Slurm reads it, where a bare number is minutes. `1:30` is refused: most people mean hours."""
    if walltime.isdigit():
        return 60 * int(walltime)
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]?\d):([0-5]?\d)", walltime)):
        raise ValueError(f"write {walltime!r} as minutes, HH:MM:SS or D-HH:MM:SS")
    return sum(int(part or 0) * unit for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True))


def _memory(text: str) -> str:
    if not (match := re.fullmatch(r"(\d+) ?([KMGT])(I?B)?", text.upper())):
        raise ValueError(f"write {text!r} as a whole number with a unit, such as 32G")
    return match[1] + match[2]


Word = Annotated[str, AfterValidator(_one_word)]
Directive = Annotated[str, AfterValidator(_directive)]
Listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])
LowerCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Pool(_Section):
    """Identical Slurm jobs. Outside Slurm only `workers` and `device` apply."""

    workers: Annotated[int, Field(ge=1, le=4096)] | None = None
    jobs: Annotated[int, Field(ge=1, le=1000)] = 1
    cores: Annotated[int, Field(ge=1, le=1024)] = 1
    memory: Annotated[str, AfterValidator(_memory)] | None = None
    walltime: Annotated[int, BeforeValidator(lambda text: _seconds(str(text))), Field(ge=60)] = 3600
    account: Word | None = None
    partition: Word | None = None
    qos: Word | None = None
    constraint: Word | None = None
    directives: Annotated[list[Directive], Listed] = []


class GpuPool(Pool):
    request: Directive = "--gres=gpu:1"
    device: Annotated[Literal["cuda", "cpu"], LowerCase] = "cuda"


class ClusterConfig(_Section):
    kind: Annotated[Literal["local", "slurm", "allocation"], LowerCase]
    account: Word | None = None
    interface: Word | None = None
    scheduler_interface: Word | None = None
    setup: Annotated[list[str], Listed] = []
    folder: Path = Path("~/.cache/filament-tracer/jobs")
    cpu: Pool = Pool()
    gpu: GpuPool | None = None

    @model_validator(mode="before")
    @classmethod
    def _empty_sections_take_defaults(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("expected lines of the form 'key: value'")
        return {key: {} if value is None and key in ("cpu", "gpu") else value for key, value in data.items()}

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        for name, pool in (("cpu", self.cpu), ("gpu", self.gpu or GpuPool())):
            if self.kind != "slurm" and (unused := sorted(pool.model_fields_set - {"workers", "device"})):
                raise ValueError(f"{name}.{unused[0]} applies only to 'kind: slurm'")
        if self.kind == "slurm" and self.gpu and self.gpu.workers not in (None, 1):
            raise ValueError("each GPU job holds one worker: raise gpu.jobs, not gpu.workers")
        if self.kind == "slurm" and (self.cpu.workers or 1) > self.cpu.cores:
            raise ValueError("cpu.workers is per job, and cannot exceed cpu.cores")
        return self
