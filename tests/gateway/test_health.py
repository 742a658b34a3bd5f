from agent_tool_router import Match, Tool
from agent_tool_router.gateway.health import by_health


def order(scores, **health):
    matches = [Match(Tool(name, name.partition("__")[2]), s, {}) for name, s in scores.items()]
    by_tool = {match.name: health.get(match.tool.server, 1.0) for match in matches}
    return [match.name for match in by_health(matches, by_tool)]


def test_a_close_rival_passes_a_failing_tool():
    scores = {"a__web_search": 0.6, "b__search_web": 0.4}
    assert order(scores) == ["a__web_search", "b__search_web"]
    assert order(scores, a=0.5) == ["b__search_web", "a__web_search"]


def test_a_copy_passes_it_from_any_distance_until_the_failure_fades():
    scores = {"a__search": 0.9, "c__other": 0.05, "b__search": 0.01}
    assert order(scores, a=0.5)[0] == "b__search"
    assert order(scores, a=0.99) == list(scores)


def test_a_tool_without_a_twin_stays_first():
    assert order({"a__search": 0.9, "b__other": 0.1}, a=0.0) == ["a__search", "b__other"]
