"""Needs `pip install ".[litellm]"` and OPENAI_API_KEY."""

import json

import litellm
from office_tools import DEFINITIONS, QUESTION, TOOLS

from agent_tool_router import Selector
from agent_tool_router.integrations.litellm import route_tools

# With no limit, a catalog as small as this one is sent whole.
completion = route_tools(litellm.completion, Selector(max_tools=5))

functions = {tool.__name__: tool for tool in TOOLS}
messages = [{"role": "user", "content": QUESTION}]
while True:
    reply = completion("openai/gpt-5-mini", messages, tools=DEFINITIONS).choices[0].message
    if not reply.tool_calls:
        break
    messages.append(reply)
    for call in reply.tool_calls:
        result = functions[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(reply.content)
