"""The base of every settings model, and the one reader of YAML that people type.

Settings modules import nothing heavier than pydantic, so that `--help` stays quick.
"""

import difflib
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from .errors import InputError

MAX_YAML_BYTES = 1_000_000

Item = TypeVar("Item")


def _split_commas(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    split = [item.split(",") if isinstance(item, str) else [item] for item in items]
    parts = [part.strip() if isinstance(part, str) else part for group in split for part in group]
    return [part for part in parts if part != ""]


CommaList = Annotated[list[Item], BeforeValidator(_split_commas)]
"""A list that may also be typed as `a,b,c`."""


class Settings(BaseModel):
    """Options of one stage. An attribute's docstring is its help, on the command line and in the UI."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def parse(cls, **options: Any) -> Self:
        """Validate keyword options, reporting mistakes as an `InputError`."""
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise InputError(explain(error, cls)) from None

    def given(self, model: type[BaseModel] | None = None) -> dict[str, Any]:
        """The options that were set explicitly, optionally only those that `model` knows."""
        known = (model or type(self)).model_fields
        return {name: getattr(self, name) for name in known if name in self.model_fields_set}


def explain(error: ValidationError, model: type[BaseModel], as_options: bool = False) -> str:
    """One line that names each wrong key, and the nearest known key for a misspelt one."""
    problems = []
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"])
        if as_options and key:
            key = f"--{problem['loc'][0]}".replace("_", "-")
        if problem["type"] == "extra_forbidden":
            near = difflib.get_close_matches(str(problem["loc"][-1]).lower(), _help(model), n=1)
            problems.append(f"unknown key '{key}'" + (f" (did you mean '{near[0]}'?)" if near else ""))
        elif problem["type"] == "string_pattern_mismatch":
            name = next((part for part in reversed(problem["loc"]) if isinstance(part, str)), "")
            problems.append(f"{key}: '{problem['input']}' has the wrong form. {_help(model).get(name, '')}")
        else:
            message = problem["msg"].removeprefix("Value error, ")
            problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)


def _help(model: type[BaseModel]) -> dict[str, str]:
    """Every key of a model and of those inside it, with its description."""
    schema = model.model_json_schema()
    return {
        key: " ".join(about.get("description", "").split())
        for part in (*schema.get("$defs", {}).values(), schema)
        for key, about in part.get("properties", {}).items()
    }


def load_yaml[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    """Read a YAML file into `model`. Every value reaches pydantic as the text that was typed."""
    import yaml

    # YAML 1.1 would read 1:30:00 as 5400, account 0123 as 83 and `no` as False.
    class TextLoader(yaml.BaseLoader):
        def construct_scalar(self, node: Any) -> Any:
            text = super().construct_scalar(node)
            return None if node.style is None and text in ("", "~", "null") else text

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            keys = [key.value for key, _ in node.value]
            for index, (key, _) in enumerate(node.value):
                if key.value in keys[:index]:
                    raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is given twice", key.start_mark)
            return super().construct_mapping(node, deep)

    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"{path} is over the 1 MB limit for a YAML file. Check the path.")
    try:
        return model.model_validate(yaml.load(path.read_bytes(), TextLoader) or {})
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise InputError(
            f"{path} is not valid YAML: {reason}. Save it as UTF-8, indented by spaces."
        ) from None
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error, model)}") from None
