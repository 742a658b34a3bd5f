"""Turn servers' tools into a plain list of functions, with no server field."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence

from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.tools import Tool
from training.corpora.corpus import unique_tools

_STYLES = ("{name}", "{server}_{name}", "{server}.{name}", "{name}_{server}")


def renamed(cases: Sequence[Case], names: Mapping[str, str]) -> list[Case]:
    return [
        dataclasses.replace(
            case,
            gold=tuple(tuple(names.get(name, name) for name in need) for need in case.gold),
            history=tuple(names.get(name, name) for name in case.history),
            later=tuple(names.get(name, name) for name in case.later),
        )
        for case in cases
    ]


def as_functions(
    tools: Sequence[Tool], cases: Sequence[Case], typed: bool = True
) -> tuple[list[Tool], list[Case]]:
    """Rename each server's tools in one of `_STYLES`. Unless `typed`, parameters are dropped."""
    uses, names = Counter(tool.bare_name for tool in tools), {}
    for tool in tools:
        style = _STYLES[int(position(f"style {tool.server}") * len(_STYLES))]
        if style == _STYLES[0] and uses[tool.bare_name] > 1:
            style = _STYLES[1]
        names[tool.name] = style.format(name=tool.bare_name, server=tool.server)
    functions = [Tool(names[t.name], t.description, t.parameters if typed else {}) for t in tools]
    return unique_tools(functions), renamed(cases, names)
