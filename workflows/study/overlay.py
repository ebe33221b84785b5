"""Laying the values from params.yaml over typed settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from features.errors import InputError, unknown

AUTO = "auto"
"""Keeps the value underneath, so that a key can stand in params.yaml without deciding anything."""

Settings = TypeVar("Settings")


def overlay(base: Settings, values: object, where: str = "") -> Settings:
    """`base`, a dataclass, with `values` in place of its own. `where` is the dotted path of `values`."""
    if values is None:  # A section whose lines are all commented out.
        return base
    if not isinstance(values, Mapping):
        raise InputError(f"params.yaml: {where or 'the file'} must hold `key: value` lines, not {values!r}")
    prefix = f"{where}." if where else ""
    types = get_type_hints(type(base))
    changes: dict[str, Any] = {}
    for key, value in values.items():
        if key not in types:
            raise InputError(f"params.yaml: {unknown('setting', key, types, prefix)}")
        current = getattr(base, key)
        if value == AUTO or (value is None and isinstance(current, Mapping)):
            continue
        if dataclasses.is_dataclass(current):
            changes[key] = overlay(current, value, prefix + key)
        else:
            changes[key] = _typed(value, types[key], prefix + key)
    try:
        return dataclasses.replace(base, **changes)  # type: ignore[type-var]
    except ValueError as error:
        raise InputError(f"params.yaml: {where + ': ' if where else ''}{error}") from error


def _typed(value: object, annotation: Any, where: str) -> object:
    if getattr(annotation, "__origin__", None) is tuple and not isinstance(value, list):
        value = [value]  # `seeds: 0` means `seeds: [0]`.
    try:
        return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False)).validate_python(value)
    except ValidationError as error:
        raise InputError(f"params.yaml: {where}: {error.errors()[0]['msg']}, not {value!r}") from error
