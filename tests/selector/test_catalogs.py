"""Tools are read and encoded once, changes are seen, and a given router lends what it learned."""

import dataclasses
from types import MappingProxyType, SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Router, Selector, Tool
from agent_tool_router.encoding.onnx_encoder import OnnxEncoder
from agent_tool_router.selector.entries import snapshot
from tests.support.agent_messages import called, catalog, chat_tool, names, user
from tests.support.core_tools import TOOLS

TIDES, ASK_TIDES = "High and low tide times at a harbour", "when is high tide in Brest harbour?"


@pytest.fixture
def built(monkeypatch):
    """The routers that were made."""
    made, from_tools = [], Router.from_tools
    monkeypatch.setattr(Router, "from_tools", lambda t: made.append(from_tools(t)) or made[-1])
    return made


def test_tools_are_encoded_once_across_requests_and_restarts(tmp_path, monkeypatch, built):
    monkeypatch.setenv("AGENT_TOOL_ROUTER_CACHE", str(tmp_path))
    texts, encode = [], OnnxEncoder.encode
    monkeypatch.setattr(OnnxEncoder, "encode", lambda self, t: texts.extend(t) or encode(self, t))
    selector = Selector(max_tools=3)
    for query in ("weather in Oslo", "play jazz"):
        selector.select(query, catalog())
    assert len(built) == 1
    Selector(max_tools=3).select("weather in Oslo", catalog())
    assert sum("Refund an order" in text for text in texts) == 1


def test_functions_that_are_made_for_each_request_share_a_router(built):
    def made_anew():
        def get_tides():
            """High and low tide times at a harbour."""

        return [*TOOLS, get_tides]

    selector = Selector(max_tools=1)
    for tools in (made_anew(), made_anew()):
        assert selector.select(ASK_TIDES, tools) == tools[-1:]
    assert len(built) == 1


def test_tools_may_come_as_an_mcp_listing():
    tides = {"name": "get_tides", "description": TIDES}
    assert Selector(max_tools=1).select(ASK_TIDES, {"tools": [*catalog(), tides]}) == [tides]


def test_agents_with_different_tools_share_a_selector(built):
    selector = Selector(max_tools=1)
    for name in ("tides_a", "tides_b", "tides_a", "tides_b"):
        assert names(selector.select(ASK_TIDES, [*catalog(), chat_tool(name, TIDES)])) == [name]
    assert len(built) == 2


@dataclasses.dataclass(slots=True)
class Slotted:
    name: str
    description: str


def as_mcp(description):
    mcp_types = pytest.importorskip("mcp.types")
    return mcp_types.Tool(name="tool_9", description=description, input_schema={"type": "object"})


def as_langchain(description):
    langchain_tools = pytest.importorskip("langchain_core.tools")
    return langchain_tools.StructuredTool.from_function(
        lambda place: place, name="tool_9", description=description
    )


def as_function(description):
    def tool_9():
        pass

    tool_9.__doc__ = description
    return tool_9


def describe(holder):
    holder.description = TIDES


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda d: chat_tool("tool_9", d), lambda t: t["function"].update(description=TIDES)),
        (lambda d: SimpleNamespace(name="tool_9", description=d), describe),
        (lambda d: SimpleNamespace(function=Slotted("tool_9", d)), lambda t: describe(t.function)),
        (lambda d: {"function": Slotted("tool_9", d)}, lambda t: describe(t["function"])),
        (lambda d: Slotted("tool_9", d), describe),
        (as_mcp, describe),
        (as_langchain, describe),
        (as_function, lambda t: setattr(t, "__doc__", TIDES)),
    ],
)
def test_a_description_that_is_changed_in_place_is_seen(make, change):
    entry, selector = make("Sort a list of numbers"), Selector(max_tools=1)
    tools = [*catalog(), entry]
    assert selector.select(ASK_TIDES, tools) != [entry]
    change(entry)
    assert selector.select(ASK_TIDES, tools) == [entry]


@pytest.mark.parametrize(
    "make",
    [
        lambda schema: {"name": "get_tides", "description": TIDES, "parameters": schema},
        lambda schema: MappingProxyType({"name": "get_tides", "parameters": schema}),
        lambda schema: Tool("get_tides", TIDES, schema),
        lambda schema: SimpleNamespace(name="get_tides", description=TIDES, inputSchema=schema),
    ],
)
def test_a_schema_that_is_changed_in_place_is_seen(make):
    schema = {"properties": {"harbour": {"enum": ["Brest"]}}}
    entry, selector = make(schema), Selector(token_budget=200)
    tools = [*catalog(), entry]
    assert entry in selector.select(ASK_TIDES, tools)
    schema["properties"]["harbour"]["enum"] += [f"port {n}" for n in range(200)]
    assert entry not in selector.select(ASK_TIDES, tools)


@pytest.mark.parametrize("parameter", ["topic", "items"])
def test_a_parameter_that_is_changed_in_place_is_ranked_anew(parameter):
    values = {"type": "string", "enum": ["none"]}
    schema = {"type": "object", "properties": {"type": {}, parameter: values}}
    entry, selector = {"name": "look_up", "parameters": schema}, Selector()
    tools = [*catalog(), entry]
    before = selector.search("harbour tides", tools, 20)
    values["enum"] += ["harbour", "tides"]
    assert selector.search("harbour tides", tools, 20) != before
    assert selector.search("harbour tides", tools, 20) == Selector().search(
        "harbour tides", tools, 20
    )


def test_a_nested_schema_that_is_changed_in_place_counts_against_the_budget():
    schema = {"type": "object", "$defs": {"port": {"enum": ["Brest"]}}}
    entry = {"name": "get_tides", "description": TIDES, "parameters": schema}
    tools, selector = [*catalog(), entry], Selector(token_budget=200)
    assert entry in selector.select(ASK_TIDES, tools)
    schema["$defs"]["port"]["enum"] += [f"port {n}" for n in range(200)]
    assert entry not in selector.select(ASK_TIDES, tools)


@pytest.fixture(scope="module")
def fitted():
    ways = ["run the {} ritual", "time for the {} ritual", "{} ritual please", "do the {} ritual"]
    days = ["morning", "Monday", "nightly", "usual", "weekly"]
    calls = ["office__run_sql", "office__take_screenshot"]
    logs = [{"query": way.format(day), "calls": calls} for way in ways for day in days]
    logs += [{"query": about, "calls": [f"office__{name}"]} for name, about in TOOLS]
    return Router.from_tools({"office": TOOLS}).fit(logs * 3)


@pytest.mark.parametrize("prefix", ["office__", ""])
def test_a_fitted_router_lends_what_it_learned(fitted, prefix):
    tools = [chat_tool(prefix + name, description) for name, description in TOOLS[1:]]
    selector, messages = Selector(fitted, max_tools=1), [user("the Friday ritual")]
    assert names(selector.select(messages, tools)) == [f"{prefix}run_sql"]
    messages += called(f"{prefix}run_sql")
    assert names(selector.select(messages, tools)) == [
        f"{prefix}run_sql",
        f"{prefix}take_screenshot",
    ]


def test_a_given_router_ranks_the_callers_tools_as_they_are_now(fitted):
    tools = [chat_tool(*pair) for pair in TOOLS[1:-1]]
    tools += [chat_tool("git_commit", TIDES), chat_tool("bake_cake", "Bake a birthday cake")]
    selector = Selector(fitted, max_tools=3)
    assert "git_commit" in names(selector.select(ASK_TIDES, tools))
    assert "bake_cake" in names(selector.select("bake a birthday cake", tools))
    assert len(selector.select("weather forecast for Oslo", tools)) == 3


def test_the_bundled_router_ranks_only_the_callers_tools(tools):
    selector = Selector(Router.from_pretrained(), max_tools=3)
    picked = selector.select("commit my staged changes to the git repository", tools)
    assert names(picked)[0] == "git_commit"
    assert len(picked) == 3


json_values = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from("ab"),
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(st.sampled_from("ab"), inner)
    ),
    max_leaves=12,
)


@given(json_values, json_values)
def test_a_snapshot_equals_what_its_value_was_and_nothing_else(value, other):
    held = [value, other]
    taken = snapshot(held)
    assert taken == held
    held[0] = other
    assert (taken == held) == (value == other)
