"""Check the arguments of a routing call."""

import numbers
from collections.abc import Iterable, Mapping, Set
from itertools import islice
from typing import Any

import numpy as np

from agent_tool_router.errors import InputError
from agent_tool_router.limits import MAX_EARLIER_ITEMS, MAX_TEXT_CHARS


def check_text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text, got {type(value).__name__}")
    if len(value) > MAX_TEXT_CHARS:
        raise InputError(f"{name} has {len(value):,} characters; the limit is {MAX_TEXT_CHARS:,}")
    return value


def check_count(value: Any, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more, got {value!r:.40}")
    return int(value)


def check_share(value: Any, name: str) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float | np.floating)
        or not 0 <= value <= 1
    ):
        raise InputError(f"{name} must be a number from 0 to 1, got {value!r:.40}")
    return float(value)


def check_list(value: Any, name: str) -> Iterable[Any]:
    if isinstance(value, str):
        raise InputError(f"{name} must be a list, not one string: pass [{value!r:.60}]")
    if isinstance(value, bytes | Mapping) or not isinstance(value, Iterable):
        raise InputError(f"{name} must be a list, got {type(value).__name__}")
    return value


def check_texts(value: Any, name: str) -> list[str]:
    """An optional list of texts, oldest first."""
    if value is None:
        return []
    if isinstance(value, Set):
        raise InputError(f"{name} must be a list, oldest first; a set has no order")
    items = list(islice(check_list(value, name), MAX_EARLIER_ITEMS + 1))
    if len(items) > MAX_EARLIER_ITEMS:
        raise InputError(f"{name} has more than {MAX_EARLIER_ITEMS:,} items")
    return [check_text(item, f"{name}[{position}]") for position, item in enumerate(items)]
