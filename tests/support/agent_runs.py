"""One multi-step run that every framework's integration has to pass."""

import json

from agent_tool_router.conversations import read_conversation
from agent_tool_router.conversations.state import AgentState
from agent_tool_router.selector import Selector, with_search_tool
from tests.support import core_tools
from tests.support.llm_server import Reply, call

# These take the spare places in the weather request, so that git_commit is sure to be missed.
_NEIGHBOURS = [
    ("weather_alerts", "Storm and flood warnings for a region"),
    ("weather_history", "Weather records of past years"),
    ("weather_radar", "Radar map of rain and snow"),
    ("weather_stations", "List the weather stations in a country"),
    ("marine_weather", "Wind and waves at sea"),
]
TOOLS = [*core_tools.TOOLS[:-1], *_NEIGHBOURS, core_tools.TOOLS[-1]]
NAMES = [name for name, _ in TOOLS]

SEARCH = "find_tools"
MAX_TOOLS = 4
SELECTOR = Selector(max_tools=MAX_TOOLS)
WEATHER = "what is the current weather and the forecast for Oslo?"
COMMIT = "commit the staged changes to the git repository"
ANSWER = "All done."
MISS_AND_RECOVERY = (call("get_weather"), call(SEARCH, query=COMMIT), call("git_commit"), ANSWER)
SYSTEM = "You help sailors."
TALKATIVE = (Reply("Let me look.", (call("get_weather"),)), "Shall I save it?", ANSWER)

NO_PARAMETERS = {"type": "object", "properties": {}}
CHAT_TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": NO_PARAMETERS},
    }
    for name, description in TOOLS
]


def function(name, description, ran):
    def tool() -> str:
        ran.append(name)
        return f"{name} worked"

    tool.__name__ = tool.__qualname__ = name
    tool.__doc__ = description
    return tool


def functions(ran):
    """The catalog as Python functions, each of which adds its name to `ran`."""
    return [function(name, description, ran) for name, description in TOOLS]


def assert_routed(request, needed):
    """The request offered the needed tool, the search, and few others."""
    assert {needed, SEARCH} <= set(request.tool_names)
    assert len(request.tool_names) == len(set(request.tool_names)) < len(TOOLS) / 2


def assert_recovered(requests, ran, *, whole_history=True):
    """What the server must have received in the run of MISS_AND_RECOVERY."""
    first, second, third, last = requests
    assert ran == ["get_weather", "git_commit"]
    assert_routed(first, "get_weather")
    assert len(first.tools) <= MAX_TOOLS + 1
    assert_routed(second, "get_weather")
    assert "git_commit" not in first.tool_names + second.tool_names
    assert "git_commit" in third.tool_names
    # What was on offer stays byte for byte, so the prompt cache holds up to the found tools.
    assert json.dumps(third.tools[: len(second.tools)]) == json.dumps(second.tools)
    assert {"get_weather", "git_commit", SEARCH} <= set(last.tool_names)
    assert len(last.tools) < len(TOOLS)
    for request in requests if whole_history else ():
        assert request.tool_names == selected(request.messages)


class Watched(Selector):
    """Keeps the messages that an integration last gave to the selector."""

    def select(self, messages, *args, **options):
        self.turns = read_conversation(messages).turns
        return super().select(messages, *args, **options)

    def assert_read_the_whole_step(self):
        """For the run of TALKATIVE, with a second message from the user."""
        first, second = self.turns
        assert first.state_after(1) == AgentState("Let me look.", ("get_weather worked",), SYSTEM)
        assert second.state_after(0) == AgentState("Shall I save it?", (), SYSTEM)


def selected(messages):
    """The selector's own choice for the messages on the wire. An integration only translates."""
    tools = SELECTOR.select(messages, with_search_tool(CHAT_TOOLS))
    return [tool["function"]["name"] for tool in tools]
