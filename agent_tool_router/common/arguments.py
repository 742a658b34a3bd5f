"""Validate the arguments of public functions. A failed check raises `InputError`."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Set
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from agent_tool_router.common.limits import MAX_EARLIER_ITEMS, MAX_TEXT_CHARS
from agent_tool_router.errors import InputError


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


def check_texts(value: Any, name: str, check: Callable[[Any, str], str] = check_text) -> list[str]:
    """Validate an ordered list of texts, such as `history`. None counts as empty."""
    if value is None:
        return []
    if isinstance(value, Set):
        raise InputError(f"{name} must be a list, oldest first; a set has no order")
    items = list(islice(check_list(value, name), MAX_EARLIER_ITEMS + 1))
    if len(items) > MAX_EARLIER_ITEMS:
        raise InputError(f"{name} has more than {MAX_EARLIER_ITEMS:,} items")
    return [check(item, f"{name}[{position}]") for position, item in enumerate(items)]


Location = str | os.PathLike[str]


def as_path(location: Location, argument: str) -> Path:
    if not isinstance(location, str | os.PathLike) or location == "" or "\0" in str(location):
        raise InputError(f"{argument} must name a folder, got {location!r:.80}")
    return Path(os.path.expanduser(location))


def check_seconds(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise InputError(f"{name} must be a number of seconds above 0, got {value!r:.40}")
    return float(value)


def check_function(value: Any, name: str) -> None:
    if not callable(value):
        raise InputError(f"{name} must be a function, got {type(value).__name__}")


def well_formed(text: str) -> str:
    """Replace the lone surrogates that JSON can carry, since they cannot be encoded as UTF-8."""
    return text.encode(errors="replace").decode()
