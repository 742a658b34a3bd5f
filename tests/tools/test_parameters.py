from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from agent_tool_router import Router, Tool
from agent_tool_router.tools.parameters import parameter_names, parameter_text
from tests.support.core_tools import TOOLS

FLAT = {"properties": {"humidity": {"description": "Target humidity of the greenhouse"}}}
NESTINGS = {
    "object": lambda inner: {"properties": {"body": inner}},
    "array": lambda inner: {"properties": {"rows": {"type": "array", "items": inner}}},
    "optional": lambda inner: {"properties": {"body": {"anyOf": [inner, {"type": "null"}]}}},
    "map": lambda inner: {"additionalProperties": inner},
    "allOf": lambda inner: {"allOf": [inner]},
}
SCHEMAS = {
    "flat": FLAT,
    **{name: nest(FLAT) for name, nest in NESTINGS.items()},
    "$defs": {"properties": {"body": {"$ref": "#/$defs/Body"}}, "$defs": {"Body": FLAT}},
    "root $ref": {"$ref": "#/definitions/a~1b%20c", "definitions": {"a/b c": FLAT}},
}


@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=SCHEMAS)
def test_a_tool_is_found_by_a_parameter_at_any_depth(schema):
    router = Router.from_tools([*TOOLS, Tool("apply_settings", "Apply settings", schema)])
    assert router.route("raise the greenhouse humidity", k=1) == ["apply_settings"]


@given(st.lists(st.sampled_from(list(NESTINGS.values())), max_size=30))
def test_any_nesting_is_read_once(nestings):
    schema = FLAT
    for nest in nestings:
        schema = nest(schema)
    assert parameter_text(schema).count("greenhouse") == 1


def test_cycles_end_and_what_nothing_refers_to_is_not_read():
    node = {"properties": {"child": {"$ref": "#/$defs/Node"}, "root": {"$ref": "#"}}}
    broken = {"lost": {"$ref": "#/$defs/Gone"}, "far": {"$ref": "other.json#/A"}, "any": True}
    schema = {
        "properties": {"tree": {"$ref": "#/$defs/Node"}, **broken},
        "$defs": {"Node": node, "Unused": FLAT},
    }
    assert list(parameter_names(schema)) == ["tree", "lost", "far", "any", "child", "root"]


class Climate(BaseModel):
    humidity: int = Field(description="Target humidity of the greenhouse")


class Settings(BaseModel):
    climate: Climate


@pytest.mark.parametrize(
    "annotation",
    [Settings, "Settings", list[Climate] | None, Annotated[int, "Humidity of the greenhouse"]],
)
def test_a_functions_annotations_are_read(annotation):
    def apply_settings(body: annotation):
        """Apply settings"""

    router = Router.from_tools([*TOOLS, apply_settings])
    assert router.route("raise the greenhouse humidity", k=1) == ["apply_settings"]
