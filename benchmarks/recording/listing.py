"""The tools, as the model that plays reads them."""

import json
import textwrap

from agent_tool_router.tools import Tool
from benchmarks.recording.runs import RecordingError
from benchmarks.recording.servers import recorded_tools


def compact(servers: list[str]) -> str:
    """A line for each tool of these servers, or of all. `?` marks an optional parameter."""
    tools = [t for t in recorded_tools() if not servers or t.name.split("__")[0] in servers]
    if not tools:
        raise RecordingError(f"there is no server {servers[0]!r}")
    return "\n".join(map(_line, tools))


def in_full(name: str) -> str:
    for tool in recorded_tools():
        if tool.name == name:
            return f"## {name}\n{tool.description}\n{json.dumps(tool.parameters)}"
    raise RecordingError(f"there is no tool {name!r}")


def _line(tool: Tool) -> str:
    required = tool.parameters.get("required", [])
    names = [n if n in required else f"{n}?" for n in tool.parameters.get("properties", {})]
    summary = textwrap.shorten(tool.description.split(". ")[0], 80, placeholder="...")
    return f"{tool.name}({', '.join(names)}) {summary}"
