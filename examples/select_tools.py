"""An agent loop on the OpenAI SDK that sends only the tools which each step needs.

    pip install ".[openai]"
    python examples/select_tools.py MODEL "Where is order 53010?"

It reads OPENAI_API_KEY, and OPENAI_BASE_URL for a local server.
"""

import json
import sys
from pathlib import Path

from openai import OpenAI

from agent_tool_router import Selector
from agent_tool_router.selector import with_search_tool

MAX_STEPS = 10


def run_tool(call) -> dict:
    """Your own code goes here."""
    print(f"  calls {call.function.name} with {call.function.arguments}")
    return {"role": "tool", "tool_call_id": call.id, "content": "Done."}


def main(model: str, request: str) -> None:
    shop = json.loads((Path(__file__).parent / "data" / "tools.json").read_bytes())
    tools = with_search_tool({"type": "function", "function": tool} for tool in shop)
    client, selector = OpenAI(), Selector(max_tools=5)
    messages = [{"role": "user", "content": request}]
    for _ in range(MAX_STEPS):
        offered = selector.select(messages, tools, model=model)
        print(f"{len(offered)} of {len(tools)} tools:", *(t["function"]["name"] for t in offered))
        reply = client.chat.completions.create(model=model, messages=messages, tools=offered)
        messages.append(message := reply.choices[0].message)
        if not message.tool_calls:
            print(message.content)
            return
        messages += [selector.answer(call, tools) or run_tool(call) for call in message.tool_calls]
    sys.exit(f"No answer after {MAX_STEPS} steps.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
