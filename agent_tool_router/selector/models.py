"""What a model's name says about how its tool list may change.

Names may carry a provider's prefix or a date, as `us.anthropic.claude-opus-5-5-20260901-v1:0` does.
A later version is taken to behave like the latest one that is known.
"""

import re

_CLAUDE = re.compile(r"claude-[a-z]+-(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")
_ANY_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?\d")
# Only gateways, which have no deferred loading, write a Claude's version with a point.
_GATEWAY = re.compile(r"openrouter|claude-[a-z]+-\d+\.\d")
_GPT = re.compile(r"\bgpt-(\d)(?:\.(\d{1,2}))?(?!\d)")


def _version(family: re.Pattern[str], model: str | None) -> tuple[int, int]:
    found = family.search((model or "").lower())
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def binds_thinking(model: str | None) -> bool:
    """Whether the model refuses its earlier thinking blocks once the tool list has changed."""
    return _version(_CLAUDE, model) >= (5, 1)


def claude_defers(model: str | None) -> bool:
    """Whether the model takes `defer_loading` and `tool_reference` in the Messages API."""
    return _version(_CLAUDE, model) >= (4, 5) and not _GATEWAY.search(model or "")


def may_take_references(model: str | None) -> bool:
    """Whether the name leaves that open. A deployment's or another maker's says nothing."""
    return claude_defers(model) or not _ANY_CLAUDE.search((model or "").lower())


def gpt_defers(model: str | None) -> bool:
    """Whether the model has `tool_search` and deferred tools, in the Responses API."""
    return _version(_GPT, model) >= (5, 4) and "5.4-nano" not in (model or "")
