"""Checks of numeric settings, for a dataclass's `__post_init__`. A setting that is None passes."""

from collections.abc import Callable


def require_within(settings: object, low: float, high: float, *names: str) -> None:
    _require(settings, names, lambda value: low <= value <= high, f"from {low} to {high}")


def require_positive(settings: object, *names: str) -> None:
    _require(settings, names, lambda value: value > 0, "above 0")


def require_share(settings: object, *names: str) -> None:
    _require(settings, names, lambda value: 0 <= value < 1, "at least 0 and below 1")


def _require(settings: object, names: tuple[str, ...], holds: Callable[[float], bool], wanted: str) -> None:
    for name in names:
        if (value := getattr(settings, name)) is not None and not holds(value):
            raise ValueError(f"{name} must be {wanted}, not {value}")
