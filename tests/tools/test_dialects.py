import functools

import pytest
from langchain_core.tools import StructuredTool
from langchain_core.tools import Tool as PlainTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from mcp import types
from pydantic import create_model

from agent_tool_router import Tool, ToolError
from agent_tool_router.tools import estimate_tokens, read_tools

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FLAT = {"name": "forecast", "description": "The weather."}
MCP = types.Tool(**FLAT, input_schema=SCHEMA)


def forecast(city: str, **options):
    """The weather."""


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "function", "function": {**FLAT, "parameters": SCHEMA}},
        {"type": "function", **FLAT, "parameters": SCHEMA},
        {**FLAT, "input_schema": SCHEMA},
        {**FLAT, "inputSchema": SCHEMA},
        MCP,
        forecast,
        functools.partial(forecast, units="metric"),
    ],
)
def test_dialects_read_alike(entry):
    assert read_tools([entry]) == [Tool("forecast", "The weather.", SCHEMA)]


def test_listings_and_servers():
    assert read_tools(types.ListToolsResult(tools=[MCP])) == read_tools({"tools": [MCP]})
    tools = read_tools({"tools": [FLAT], "b": {"tools": [MCP]}, "c": [("c__x", None)]})
    assert [(t.name, t.server) for t in tools] == [
        ("tools__forecast", "tools"),
        ("b__forecast", "b"),
        ("c__x", "c"),
    ]
    assert read_tools({"ping": "Say pong"}) == [Tool("ping", "Say pong")]


def test_a_listing_is_read_out_of_its_json_rpc_message():
    answer = {"jsonrpc": "2.0", "id": 1, "result": {"tools": [FLAT]}}
    assert read_tools(answer) == read_tools([FLAT])
    assert read_tools({"sky": answer}) == read_tools({"sky": [FLAT]})
    with pytest.raises(ToolError, match=r"no result.*Method not found"):
        read_tools({"jsonrpc": "2.0", "id": 1, "error": {"message": "Method not found"}})


def test_a_langchain_tool_costs_the_tokens_of_its_nested_models():
    options = create_model("Options", **{f"option_{n}": (str, "") for n in range(60)})

    def report(options: options):
        """The weather."""

    entry = StructuredTool.from_function(report)
    own, sent = (estimate_tokens(*read_tools([e])) for e in (entry, convert_to_openai_tool(entry)))
    assert sent <= own < 2 * sent
    assert set(read_tools([PlainTool("echo", str, "Repeat")])[0].parameters) == {
        "type",
        "properties",
    }


@pytest.mark.parametrize(
    ("name", "server", "bare"),
    [
        ("a__b", "a", "b"),
        ("mcp__a__b", "mcp__a", "b"),
        ("__init__", None, "__init__"),
        ("a_b", None, "a_b"),
    ],
)
def test_a_name_tells_its_server(name, server, bare):
    assert (Tool(name).server, Tool(name).bare_name) == (server, bare)


def test_annotations_are_kept():
    tool = types.Tool(**FLAT, input_schema=SCHEMA, annotations={"readOnlyHint": True})
    assert read_tools([tool])[0].metadata == {"annotations": {"readOnlyHint": True}}


def test_later_changes_to_the_callers_schema_do_not_reach_the_tool():
    schema = {"properties": {"a": {}}}
    [tool] = read_tools([{"name": "x", "parameters": schema}])
    schema["properties"]["b"] = {}
    assert tool.parameters == {"properties": {"a": {}}}


def test_a_schema_costs_tokens():
    assert estimate_tokens(Tool("forecast")) < estimate_tokens(Tool("forecast", "", SCHEMA)) < 60


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ("forecast", "expected a list of tools, got str"),
        (None, "expected a list of tools, got NoneType"),
        (FLAT, "got a single tool"),
        ([FLAT, MCP], r"tools\[1\]: duplicate tool name 'forecast'"),
        ({"s": [FLAT, 7]}, r"tools\['s'\]\[1\]: cannot read a tool from int"),
        ([("a", "b", "c")], "pair, got 3 items"),
        ([(" ", "b")], "not blank"),
        ([("a", 1)], "description must be text"),
        ([("a", "b" * 100_001)], "over 100,000 characters"),
        ([{"name": "a", "parameters": "{}"}], "parameters must be a JSON schema object"),
        ([lambda: 1], "the function has no name"),
        (
            [{"name": "a", "parameters": functools.reduce(lambda s, _: {"x": s}, range(600), {})}],
            "nest",
        ),
    ],
)
def test_bad_tools(tools, message):
    with pytest.raises(ToolError, match=message):
        read_tools(tools)
