"""Tools and messages as agents send them, for the selector's tests."""

import itertools
import json

from tests.support.core_tools import TOOLS

_ids = itertools.count()


def _schema():
    return {"type": "object", "properties": {"input": {"type": "string"}}}


def chat_tool(name, description):
    function = {"name": name, "description": description, "parameters": _schema()}
    return {"type": "function", "function": function}


def responses_tool(name, description):
    return {"type": "function", "name": name, "description": description, "parameters": _schema()}


def anthropic_tool(name, description):
    return {"name": name, "description": description, "input_schema": _schema()}


def catalog(form=chat_tool):
    return [form(*pair) for pair in TOOLS]


def names(tools):
    return [tool.get("function", tool).get("name") or tool["type"] for tool in tools]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def chat_call(name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{next(_ids)}", "type": "function", "function": function}


def called(name, result="ok"):
    """A call and its result, as Chat messages."""
    call = chat_call(name)
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]
