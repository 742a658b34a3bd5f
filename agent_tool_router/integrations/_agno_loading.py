"""Mixins that make Agno's models load what a search found, without a change of the tool list.

Agno's history keeps the search's plain text, which a fallback model can read. Only copies change.
"""

import copy
from typing import Any

from agno.models.message import Message

from agent_tool_router.conversations.content import fields
from agent_tool_router.integrations._added_tools import with_added_tools
from agent_tool_router.selector import SEARCH_TOOL, Declared
from agent_tool_router.selector.deferred import claude_content, deferred_copy
from agent_tool_router.selector.entries import flag
from agent_tool_router.selector.models import claude_defers, gpt_defers
from agent_tool_router.selector.search_tool import found_names, name_of

_FUNCTION_FIELDS = ("type", "name", "description", "parameters", "strict")


class Loading:
    """The base, which is also for models that have no deferred loading."""

    id: str

    def _defers(self) -> bool:
        return False

    def _with_loads(self, messages: list[Message], declared: Declared[Any]) -> dict[str, Any]:
        """The `messages` and `tools` to send, given that some of the tools are deferred."""
        raise NotImplementedError


def loading_for(kind: type) -> type[Loading]:
    """Go by modules, since importing a model's class needs its provider's SDK."""
    modules = {base.__module__.removeprefix("agno.models.") for base in kind.__mro__}
    if "anthropic.claude" in modules:
        return _ClaudeLoading
    # Other hosts of the Responses API need not know `additional_tools`.
    others = {"openai.open_responses", "azure.openai_responses"}
    return _ResponsesLoading if "openai.responses" in modules and not others & modules else Loading


def _search_result(message: Message) -> str:
    searched = message.role == "tool" and message.tool_name == SEARCH_TOOL.name
    return message.content if searched and isinstance(message.content, str) else ""


def _saying(message: Message, content: Any) -> Message:
    """A copy that is sent with this content, even if Agno has compressed the result."""
    return message.model_copy(update={"content": content, "compressed_content": None})


class _ClaudeLoading(Loading):
    def _defers(self) -> bool:
        # A name such as "anthropic/claude-..." is a gateway's. Bedrock's ARNs have a slash too.
        return claude_defers(self.id) and ("/" not in self.id or self.id.startswith("arn:"))

    def _with_loads(self, messages: list[Message], declared: Declared[Any]) -> dict[str, Any]:
        known = set(map(name_of, [*declared.loaded, *declared.deferred]))
        sent, referenced = [], set[str]()
        for message in messages:
            if result := _search_result(message):
                content = claude_content(result, known)
                referenced.update(found_names(result) if isinstance(content, list) else ())
                message = _saying(message, content)
            sent.append(message)
        # Declaring one later is no change, so those that were never found need not travel.
        found = [deferred_copy(tool) for tool in declared.deferred if name_of(tool) in referenced]
        # They go first: `cache_tools` marks the last tool, which may not be a deferred one.
        tools = sorted([*declared.loaded, *found], key=lambda tool: not flag(tool, "defer_loading"))
        return {"messages": sent, "tools": tools}

    def _prepare_request_kwargs(
        self, system_message: str, tools: list[Any] | None = None, *args: Any, **options: Any
    ) -> Any:
        """Restore `defer_loading`, which Agno drops when it converts a function for Anthropic."""
        provider: Any = super()
        request = provider._prepare_request_kwargs(system_message, tools, *args, **options)
        if deferred := {name_of(tool) for tool in tools or () if tool.get("defer_loading")}:
            request["tools"] = [
                deferred_copy(tool) if name_of(tool) in deferred else tool
                for tool in request["tools"]
            ]
        return request


class _LoadedTools(list[Any]):
    """Carries one request's other tools to `_format_messages`, since runs share the model."""

    deferred: dict[str, Any]
    results: set[str]
    """The search's results. Their text marks them, since Agno may rewrite the ids of calls."""

    def found_by(self, item: Any) -> list[str]:
        output = fields(item)("output")
        names = found_names(output) if isinstance(output, str) and output in self.results else []
        return [name for name in names if name in self.deferred]


class _ResponsesLoading(Loading):
    def _defers(self) -> bool:
        return gpt_defers(self.id) and "/" not in self.id  # "openai/gpt-..." is a gateway's name.

    def _with_loads(self, messages: list[Message], declared: Declared[Any]) -> dict[str, Any]:
        # Agno edits schemas as it sends them, and the selector would take them for new tools.
        tools = _LoadedTools(copy.deepcopy(declared.loaded))
        tools.deferred = {name_of(tool): tool for tool in declared.deferred}
        tools.results = set(map(_search_result, messages))
        sent = [_saying(m, m.content) if _search_result(m) else m for m in messages]
        return {"messages": sent, "tools": tools}

    def _format_messages(
        self, messages: list[Message], compress_tool_results: bool = False, tools: Any = None
    ) -> Any:
        provider: Any = super()
        items = provider._format_messages(messages, compress_tool_results, tools=tools)
        if not isinstance(tools, _LoadedTools):
            return items

        def define(names: list[str]) -> list[Any]:
            found = copy.deepcopy([tools.deferred[name] for name in names])
            return list(map(_without_agnos_fields, provider._format_tool_params([], found)))

        return with_added_tools(items, tools.found_by, define)


def _without_agnos_fields(tool: dict[str, Any]) -> dict[str, Any]:
    """Drop the likes of `requires_confirmation`, which are no part of an input item."""
    if tool.get("type") != "function":
        return tool
    return {name: tool[name] for name in _FUNCTION_FIELDS if name in tool}
