"""Turn any supported source into rows, each with its location for error messages."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.errors import TraceError, import_extra
from agent_tool_router.files import OnError, Rows, read_rows

# Accepts a single slash, because `Path("hf://a/b")` collapses the two.
_HUB = re.compile(r"hf:/+(?:datasets/(?=[^/?]+/))?([^?]*)(?:\?(.*))?", re.DOTALL)
_HUB_OPTIONS = {"config": "name", "split": "split", "revision": "revision"}


@dataclass(frozen=True, slots=True)
class LocatedRows:
    """A source that is already being read, whose rows come with their locations."""

    rows: Rows


def source_rows(source: Any, on_error: OnError, location: str = "traces") -> Rows:
    if isinstance(source, LocatedRows):
        yield from source.rows
    elif isinstance(source, str | os.PathLike):
        address = os.fspath(source)
        if not address:
            raise TraceError(f"{location}: the path is empty")
        hub = _HUB.fullmatch(address)
        yield from _hub_rows(hub[1], hub[2] or "") if hub else read_rows(address, on_error)
    elif _is_data_set(source):
        yield from _data_set_rows(source, location)
    elif isinstance(source, Mapping | Trace):
        yield location, source
    elif (
        isinstance(source, bytes) or not isinstance(source, Iterable) or hasattr(source, "columns")
    ):
        raise TraceError(
            f"{location}: expected a path, a data set or a list of rows, "
            f"got {type(source).__name__}"
        )
    else:
        for number, item in enumerate(source):
            if isinstance(item, str | os.PathLike) or _is_data_set(item):
                yield from source_rows(item, on_error, f"{location}[{number}]")
            else:
                yield f"{location}[{number}]", item


def _is_data_set(value: Any) -> bool:
    return type(value) is not dict and hasattr(value, "with_format")


def _hub_rows(name: str, query: str) -> Rows:
    location = f"hf://{name}"
    options = dict(parse_qsl(query, keep_blank_values=True))
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or not options.keys() <= _HUB_OPTIONS.keys():
        raise TraceError(
            f"{location}: write a hub data set as hf://org/name, "
            "or hf://org/name?config=NAME&split=NAME&revision=NAME with any of the three"
        )
    datasets = import_extra("datasets", "logs")
    arguments = {_HUB_OPTIONS[key]: value for key, value in options.items() if value}
    try:
        data_set = datasets.load_dataset(name, streaming=True, **arguments)
    except Exception as error:  # It passes on the errors of Arrow, the hub and the network.
        raise TraceError(f"{location}: {error}") from error
    yield from _data_set_rows(data_set, location)


def _data_set_rows(data_set: Any, location: str) -> Rows:
    """Read only `train` if there are several splits, to leave the others for testing."""
    if isinstance(data_set, Mapping):
        if "train" not in data_set and len(data_set) != 1:
            raise TraceError(f"{location}: choose one of the splits {list(map(str, data_set))}")
        data_set = data_set["train" if "train" in data_set else next(iter(data_set))]
    number = 0
    try:
        for number, row in enumerate(data_set.with_format(None), 1):
            yield f"{location}:{number}", row
    except Exception as error:
        raise TraceError(f"{location}:{number + 1}: {error}") from error
