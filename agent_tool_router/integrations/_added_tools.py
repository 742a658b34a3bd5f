"""Load what a search found through `additional_tools` items of OpenAI's Responses API.

A framework's history has neither these items nor the namespaces that they cause, so any model can
continue it. Both are worked out again for each request, and always land in the same places.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

from agent_tool_router.conversations.content import fields


def with_added_tools(
    items: Iterable[Any],
    found_by: Callable[[Any], Iterable[str]],
    define: Callable[[list[str]], list[Any]],
) -> list[Any]:
    """The items, with the tools that each step's searches found after that step's results.

    `found_by` gives the deferred tools that an item names as found, and `define` their definitions.
    Only these items are trusted to have added a tool: a stored response may never have had it.
    """
    sent: list[Any] = []
    added: set[str] = set()
    visible: set[str] = set()
    for are_results, run in itertools.groupby(items, lambda item: _kind(item).endswith("_output")):
        for group in [list(run)] if are_results else ([item] for item in run):
            sent += (_in_namespace(item, added) for item in group)
            if _kind(group[0]) == "compaction":  # The model no longer reads what came before.
                visible.clear()
            found = dict.fromkeys(name for item in group for name in found_by(item))
            if names := [name for name in found if name not in visible]:
                sent += [{"type": "additional_tools", "role": "developer", "tools": define(names)}]
                added.update(names)
                visible.update(names)
    return sent


def _kind(item: Any) -> str:
    return str(fields(item)("type"))


def _in_namespace(item: Any, added: set[str]) -> Any:
    """An added function is a namespace of its own, and a call that does not say so is refused."""
    is_call = isinstance(item, dict) and _kind(item) == "function_call"
    if is_call and item.get("name") in added and not item.get("namespace"):
        return item | {"namespace": item["name"]}
    return item
