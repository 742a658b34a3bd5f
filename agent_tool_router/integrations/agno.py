"""Agno."""

# ruff: noqa: E402

import copy
import functools
import inspect
from collections.abc import AsyncIterator, Iterator
from typing import Any, TypeVar

from agent_tool_router.errors import InputError, import_extra
from agent_tool_router.selector import SEARCH_TOOL, Declared, Selector
from agent_tool_router.selector.search_tool import name_of, search_description, search_schema
from agent_tool_router.selector.selector import selector_or_default

import_extra("agno", "agno")

from agno.models.base import Model
from agno.models.utils import get_model
from agno.tools.function import Function

from agent_tool_router.integrations._agno_loading import loading_for

AnyModel = TypeVar("AnyModel", bound=Model)

# Agno sends this as a user message, as it does temporary retry advice. Neither is a request.
_MEDIA_NOTE = "The tool call above generated the attached media."

# Agno modules that add their own tools. Toolkits, including MCP servers, count as the user's.
_OWN_MODULES = (
    "agno.agent._default_tools",
    "agno.compaction",
    "agno.fs",
    "agno.learn",
    "agno.offload",
    "agno.skills",
    "agno.team._default_tools",
    "agno.team._task_tools",
    "agno.team.team",
    "agno.workflow.agent",
)


def route_tools(model: AnyModel | str, selector: Selector | None = None) -> AnyModel:
    """A copy of the model that is offered the tools that each step needs, for an agent or a team.

    `model` may be a name, such as "openai:gpt-5".
    """
    if not isinstance(model, Model | str):
        raise InputError(f"expected an Agno model or its name, got {type(model).__name__}")
    routed: Any = copy.copy(get_model(model))
    if not isinstance(routed, _Routed):
        routed.__class__ = _routed_class(routed.__class__)
    routed._selector = selector_or_default(selector)
    return routed  # type: ignore[no-any-return]


@functools.cache
def _routed_class(kind: type) -> type:
    """Subclass rather than wrap: Agno deep-copies models, and identifies providers by class."""
    return type(kind.__name__, (_Routed, loading_for(kind), kind), {"__module__": __name__})


class _OwnDefinition(dict[str, Any]):
    """Marks Agno's own tools, which `invoke` sees only as plain definitions."""


def _is_own(tool: Any) -> bool:
    if not isinstance(tool, Function) or tool.entrypoint is None:
        return isinstance(tool, _OwnDefinition)
    code = inspect.unwrap(tool.entrypoint)
    code = code.func if isinstance(code, functools.partial) else code
    return str(getattr(code, "__module__", "")).startswith(_OWN_MODULES)


def _routable(tool: Any) -> Any:
    """Always keep Agno's own tools, such as team delegation, since its prompts refer to them."""
    return None if _is_own(tool) else tool


class _Routed(Model):
    """`response*` runs a turn with all tools, and calls `invoke*`, which narrows them, per step."""

    _selector: Selector

    def response(self, *args: Any, **request: Any) -> Any:
        return super().response(*args, **self._with_search(request))

    async def aresponse(self, *args: Any, **request: Any) -> Any:
        return await super().aresponse(*args, **self._with_search(request))

    def response_stream(self, *args: Any, **request: Any) -> Iterator[Any]:
        return super().response_stream(*args, **self._with_search(request))

    def aresponse_stream(self, *args: Any, **request: Any) -> AsyncIterator[Any]:
        return super().aresponse_stream(*args, **self._with_search(request))

    def invoke(self, *args: Any, **request: Any) -> Any:
        return self._provider.invoke(*args, **self._narrowed(request))

    async def ainvoke(self, *args: Any, **request: Any) -> Any:
        return await self._provider.ainvoke(*args, **await self._anarrowed(request))

    def invoke_stream(self, *args: Any, **request: Any) -> Iterator[Any]:
        yield from self._provider.invoke_stream(*args, **self._narrowed(request))

    async def ainvoke_stream(self, *args: Any, **request: Any) -> AsyncIterator[Any]:
        async for delta in self._provider.ainvoke_stream(*args, **await self._anarrowed(request)):
            yield delta

    @property
    def _provider(self) -> Any:
        return super()

    def _format_tools(self, tools: list[Any] | None = None) -> list[dict[str, Any]]:
        own = {name_of(tool) for tool in tools or () if _is_own(tool)}
        definitions = super()._format_tools(tools)
        return [_OwnDefinition(tool) if name_of(tool) in own else tool for tool in definitions]

    def _with_search(self, request: dict[str, Any]) -> dict[str, Any]:
        tools = request.get("tools")
        if not tools or SEARCH_TOOL.name in map(name_of, tools):
            return request

        def answer(query: Any = None, **_: Any) -> str:
            return self._selector.answer_search(query, tools, key=_routable)

        search = Function(
            name=SEARCH_TOOL.name,
            description=search_description(filter(_routable, tools)),
            parameters=search_schema(),
            entrypoint=answer,
            skip_entrypoint_processing=True,
        )
        return request | {"tools": [*tools, search]}

    def _narrowed(self, request: dict[str, Any]) -> dict[str, Any]:
        if not request.get("tools"):
            return request
        ask = self._selector.declare if self._provider._defers() else self._selector.select
        return self._offering(request, ask(*_step(request), key=_routable, model=self.id))

    async def _anarrowed(self, request: dict[str, Any]) -> dict[str, Any]:
        if not request.get("tools"):
            return request
        ask = self._selector.adeclare if self._provider._defers() else self._selector.aselect
        return self._offering(request, await ask(*_step(request), key=_routable, model=self.id))

    def _offering(self, request: dict[str, Any], offer: Any) -> dict[str, Any]:
        if not isinstance(offer, Declared):
            return request | {"tools": offer}
        if not offer.deferred:
            return request | {"tools": offer.loaded}
        return {**request, **self._provider._with_loads(request.get("messages", []), offer)}


def _step(request: dict[str, Any]) -> tuple[Any, list[Any], Any]:
    messages = [
        message
        for message in request.get("messages", ())
        if message.role != "user" or not (message.temporary or message.content == _MEDIA_NOTE)
    ]
    return messages, request["tools"], request.get("tool_choice")
