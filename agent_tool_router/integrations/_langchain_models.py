"""Find the chat models behind a LangChain runnable, and the way in which they can load a tool."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable

from agent_tool_router.selector.models import binds_thinking, claude_defers, gpt_defers

Loading = Literal["tool_reference", "additional_tools"]
# Bedrock's `model_id` may be an ARN, which does not say what model it is.
_NAME_FIELDS = ("base_model_id", "model_name", "model", "model_id", "deployment_name")


@dataclass(frozen=True, slots=True)
class Route:
    """Where a request goes. With fallbacks, it has to suit each of the models."""

    model: Any
    name: str | None
    loading: Loading | None


def route_of(model: Any, options: Mapping[str, Any]) -> Route:
    """`options` are those of the call, which may name another model."""
    routes = [_route(chat_model, options) for chat_model in _chat_models(model)]
    strictest = next((route for route in routes if binds_thinking(route.name)), routes[0])
    agreed = all(route.loading == strictest.loading for route in routes)
    return strictest if agreed else Route(strictest.model, strictest.name, None)


def _chat_models(model: Any) -> Iterator[Any]:
    """The models that would answer after `bind_tools`, under the current run's config."""
    if isinstance(model, RunnableWithFallbacks):
        for runnable in model.runnables:
            yield from _chat_models(runnable)
    elif isinstance(model, RunnableBindingBase):
        yield from _chat_models(model.bound)
    elif isinstance(model, DynamicRunnable):
        # `bind_tools` settles its fields, so only the config that it already holds has an effect.
        yield from _chat_models(model.prepare()[0] if model.config else model.default)
    elif hasattr(type(model), "_model_params"):  # From `init_chat_model`; its class is private.
        yield from _chat_models(model._model())
    else:
        yield model


def _route(model: Any, options: Mapping[str, Any]) -> Route:
    names = (options.get("model"), *(getattr(model, field, None) for field in _NAME_FIELDS))
    name = next((name for name in names if isinstance(name, str) and name.strip()), None)
    if claude_defers(name) and _speaks_to_anthropic(model):
        return Route(model, name, "tool_reference")
    if gpt_defers(name) and _adds_tools(model):
        return Route(model, name, "additional_tools")
    return Route(model, name, None)


def _speaks_to_anthropic(model: Any) -> bool:
    """OpenRouter has a Messages API too, but without deferred loading."""
    chat_class = getattr(sys.modules.get("langchain_anthropic.chat_models"), "ChatAnthropic", ())
    return isinstance(model, chat_class) and "openrouter" not in str(model.anthropic_api_url)


def _adds_tools(model: Any) -> bool:
    """Whether it sends `additional_tools` to Responses, and keeps the namespace of a call."""
    claimed = (getattr(model, "profile", None) or {}).get("mid_conversation_tools")
    uses_responses = getattr(model, "_use_responses_api", None)
    if claimed is None or uses_responses is None or model.output_version == "v0":
        return False
    # The profile also says no for a model that moves to Responses only when it is given tools.
    return bool(
        uses_responses({"tools": [{"type": "function"}]}) and (claimed or not uses_responses({}))
    )
