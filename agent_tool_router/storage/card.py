"""The model card that is saved with a model."""

from agent_tool_router.model.model import Model
from agent_tool_router.storage.folder import FORMAT_VERSION

_TEMPLATE = """\
---
library_name: agent-tool-router
tags:
- tool-routing
- agents
---

# A tool router over {tools:,} tools

It tells an LLM agent which few of its tools a request needs.

```python
from agent_tool_router import Router

router = Router.from_pretrained("path/or/hub-id")
router.route("what the user asked", k=3)
```

| | |
|---|---|
| Format version | {version} |
| Encoder | `{encoder}` |
| Tools with logged requests | {used:,} |
| Tools with known successors | {followed:,} |
| Next-tool model | {next_tool} |
| Hints | {hints} |

## Trained on

| Source | Part | Examples |
|---|---|---|
{sources}

It holds its tools, its hints and numbers, and none of the text of the logs that it learned from.
A ranking is not access control.
"""


def model_card(model: Model) -> str:
    hints = model.hints and model.hints.hints
    return _TEMPLATE.format(
        hints=f"for {len(hints.tools):,} tools, and {len(hints.tasks):,} tasks"
        if hints
        else "none",
        tools=len(model.tool_index.tools),
        version=FORMAT_VERSION,
        encoder=model.encoder.identity,
        used=len(model.usage.names),
        followed=len(model.transitions.counts),
        next_tool=f"over {len(model.next_tool.names):,} tools" if model.next_tool else "none",
        sources="\n".join(f"| {s['name']} | {s['part']} | {s['count']:,} |" for s in model.sources),
    )
