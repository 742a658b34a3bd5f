"""A run with a search and a change of topic, on default settings, for models that load tools."""

import itertools
import json

from tests.support.agent_runs import ANSWER, COMMIT, NO_PARAMETERS, SEARCH, TOOLS, function
from tests.support.llm_server import call

BINDING_CLAUDE, DEFERRING_GPT = "claude-opus-5-6", "gpt-5.5"
MUSIC = "now play a piece of music"

_THINGS = "pallet crate forklift shelf barcode supplier dock trolley label carton drum bay"
_ACTIONS = "count weigh inspect move tag scrap audit seal stack wash"
LARGE_TOOLS = TOOLS + [
    (f"depot__{action}_{thing}", f"{action.title()} one {thing} in the warehouse")
    for thing, action in itertools.product(_THINGS.split(), _ACTIONS.split())
]
"""Too many for the default selector to send whole."""
LARGE_CHAT_TOOLS = [
    {"type": "function", "function": {"name": n, "description": d, "parameters": NO_PARAMETERS}}
    for n, d in LARGE_TOOLS
]


def large_functions(ran):
    return [function(name, description, ran) for name, description in LARGE_TOOLS]


def reaching(name, query, search=SEARCH):
    """Script items for a model that searches for a tool, and calls it if it then sees it."""

    def then(request):
        return call(name) if name in request.callable_names else f"I cannot see {name}."

    return call(search, query=query), then


def script(search=SEARCH):
    """The replies to WEATHER, and then to MUSIC as a second message."""
    first = (call("get_weather"), *reaching("git_commit", COMMIT, search), ANSWER)
    return (*first, *reaching("play_song", MUSIC, search), ANSWER)


def assert_finished_on_one_list(server, ran):
    """Nothing was refused or silently retried, and the cached prefix was never rewritten."""
    assert not server.refused
    assert ran == ["get_weather", "git_commit", "play_song"]
    loaded = [[t for t in r.tools if not t.get("defer_loading")] for r in server.requests]
    assert len(set(map(json.dumps, loaded))) == 1
    first = server.requests[0]
    assert "get_weather" in first.callable_names
    assert {"git_commit", "play_song"}.isdisjoint(first.callable_names)
    assert "depot" in json.dumps(loaded[0]), "the search tool does not say what there is"
