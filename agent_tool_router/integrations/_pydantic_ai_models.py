"""Find the models that may answer a Pydantic AI request, and whether they can load a tool."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_ai.capabilities import ModelFallback
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from agent_tool_router.selector.models import binds_thinking, claude_defers, gpt_defers


@dataclass(frozen=True, slots=True)
class Route:
    name: str | None
    defers: bool


def route_of(model: Model, capabilities: Iterable[Any]) -> Route:
    """The route that the list has to suit: the first model's, unless another refuses changes.

    Any model can be given deferred tools, since Pydantic AI lists them for it once they are found.
    """
    fallbacks = (m for c in capabilities if isinstance(c, ModelFallback) for m in c.models)
    routes = [route for candidate in (model, *fallbacks) for route in _routes(candidate)]
    binding = [route for route in routes if binds_thinking(route.name)]
    return min(binding, key=lambda route: route.defers, default=routes[0])


def _routes(model: Model | str) -> Iterator[Route]:
    if isinstance(model, str):  # A fallback is not built until it is needed.
        provider = model.partition(":")[0].removeprefix("gateway/")
        yield Route(model, provider == "anthropic" and claude_defers(model))
    elif isinstance(model, WrapperModel):
        yield from _routes(model.wrapped)
    elif isinstance(model, FallbackModel):
        for candidate in model.models:
            yield from _routes(candidate)
    else:
        yield Route(model.model_name or None, _defers(model))


def _defers(model: Model) -> bool:
    if model.tool_deferral_mode == "standalone":
        return "openrouter" not in str(model.base_url)  # Its Messages API lacks deferred loading.
    return model.tool_addition_mode == "with_definitions" and gpt_defers(model.model_name)
