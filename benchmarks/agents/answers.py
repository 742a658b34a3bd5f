"""Answer a job through the public interface alone, so that an earlier release can run it too.

A job is JSON: `tools`, and any of `hints`, `logs` to fit on, `requests` to rank and `runs` to
replay.
"""

import inspect
import json
import sys
from typing import Any

from agent_tool_router import Router, Selector, Tool

DEPTH = MAX_TOOLS = 10


def answer(job: dict[str, Any]) -> dict[str, Any]:
    tools = [Tool(**tool) for tool in job["tools"]]
    router = Router.from_tools(tools).fit(job.get("logs", ()))
    router = router.with_hints(job["hints"]) if "hints" in job else router
    accepted = inspect.signature(router.rank).parameters
    rankings = [
        router.rank(k=DEPTH, signals=False, **{k: v for k, v in request.items() if k in accepted})
        for request in job.get("requests", ())
    ]
    selector = Selector(router, max_tools=MAX_TOOLS)
    return {
        "rankings": [[match.name for match in ranking] for ranking in rankings],
        "confidences": [ranking.confidence for ranking in rankings],
        "offers": [
            [
                [tool.name for tool in selector.select(messages[:at], tools)]
                for at, message in enumerate(messages)
                if message.get("tool_calls")
            ]
            for messages in job.get("runs", ())
        ],
    }


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)
