"""Which model a LiteLLM request reaches, and whether deferred tools can be sent there."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import litellm
from litellm.exceptions import BadRequestError
from litellm.litellm_core_utils.fallback_utils import resolve_fallbacks
from litellm.types.utils import LlmProviders
from litellm.utils import ProviderConfigManager

from agent_tool_router.selector.models import binds_thinking, claude_defers

_DEFERRING_PROVIDERS = ("anthropic", "azure_ai", "bedrock", "vertex_ai")
_ROUTER_FALLBACKS = ("fallbacks", "context_window_fallbacks", "content_policy_fallbacks")

Deployment = Mapping[str, Any]
"""The keywords of a call that say where it goes."""


@dataclass(frozen=True, slots=True)
class Route:
    model: str
    defers: bool

    @classmethod
    def of(cls, request: Deployment, *, messages_api: bool = False) -> "Route":
        """For a request that names a provider's model."""
        return cls._among([request], _fallbacks(request), messages_api)

    @classmethod
    def through(cls, completion: Callable[..., Any], request: Deployment) -> "Route":
        """For a call of `completion`. If that is a router's method, the model is an alias."""
        while isinstance(completion, functools.partial):
            request = {**completion.keywords, **request}
            completion = completion.func
        router: Any = getattr(completion, "__self__", None)
        if not type(router).__module__.startswith("litellm.router"):
            return cls.of(request)
        if not hasattr(router, "registry"):
            return cls(str(request["model"]), False)
        settings = router.settings()
        falls_back = any(request.get(name) or getattr(settings, name) for name in _ROUTER_FALLBACKS)
        spares = _deployments(router, None) if falls_back else []
        return cls._among(_deployments(router, request["model"]) or [request], spares, False)

    @classmethod
    def _among(
        cls, deployments: list[Deployment], spares: list[Deployment], messages_api: bool
    ) -> "Route":
        """One list goes to whichever of these serves the request, so it has to suit them all."""
        defers = all(_defers(target, messages_api) for target in (*deployments, *spares))
        return cls(max(map(_model_name, deployments), key=binds_thinking), defers)


def _deployments(router: Any, alias: str | None) -> list[Deployment]:
    listed = router.registry().deployments(alias) or ()
    return [{**entry["litellm_params"], "model_info": entry.get("model_info")} for entry in listed]


def _fallbacks(request: Deployment) -> list[Deployment]:
    for_length = request.get("context_window_fallback_dict") or {}
    entries = (*(resolve_fallbacks(request) or ()), *for_length.values())
    return [entry if isinstance(entry, Mapping) else {"model": entry} for entry in entries]


def _addressed(deployment: Deployment) -> str:
    model = str(deployment.get("model") or "")
    return str(litellm.model_alias_map.get(model, model))


def _model_name(deployment: Deployment) -> str:
    """A cloud's deployment may have any name, and `base_model` then says what it is."""
    base = deployment.get("base_model") or (deployment.get("model_info") or {}).get("base_model")
    model = _addressed(deployment)
    return base if isinstance(base, str) and not claude_defers(model) else model


def _defers(deployment: Deployment, messages_api: bool) -> bool:
    model, provider = _addressed(deployment), deployment.get("custom_llm_provider")
    # For some other providers, LiteLLM signs in just to resolve a name.
    named = provider or model.partition("/")[0]
    if not claude_defers(_model_name(deployment)) or named not in (*_DEFERRING_PROVIDERS, model):
        return False
    try:
        model, provider, *_ = litellm.get_llm_provider(model, provider)
    except BadRequestError:
        return False
    if provider not in _DEFERRING_PROVIDERS:
        return False
    # On Bedrock it depends on the model and the API: InvokeModel defers, and Converse does not.
    configs, known = ProviderConfigManager, LlmProviders(provider)
    if messages_api:
        return configs.get_provider_anthropic_messages_config(model, known) is not None
    return isinstance(configs.get_provider_chat_config(model, known), litellm.AnthropicConfig)
