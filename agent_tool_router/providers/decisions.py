"""What deciders and executors pass to each other."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable
from urllib.parse import parse_qsl, urlsplit

from agent_tool_router.common.limits import MAX_NAME_CHARS
from agent_tool_router.errors import RouterError
from agent_tool_router.mcp.config import ServerConfig
from agent_tool_router.mcp.effects import Effect
from agent_tool_router.mcp.failures import Failure

_MAX_URL_CHARS = 8_000
_CREDENTIAL_PARAMETER = re.compile(r"(?:\bkey|[_-]key|apikey|token|secret|password|\bauth)$", re.I)


@dataclass(frozen=True, slots=True)
class Attempt:
    """One provider's attempt at a task. It holds no task text, argument, result or credential."""

    provider_id: str
    tool_name: str
    failure: Failure | None = None
    effect: Effect = "none"
    decision_reference: str | None = None
    correlation_token: str | None = field(default=None, repr=False)
    reported: bool = False

    def __str__(self) -> str:
        return f"{self.provider_id} ({self.tool_name}): {self.failure or 'SUCCESS'}"


class ExecutionError(RouterError):
    """A task was not done. `attempts` and `tool_results` say what happened before that."""

    attempts: tuple[Attempt, ...] = ()
    tool_results: tuple[Any, ...] = ()


class DecisionError(ExecutionError):
    """The decider gave no decision."""


class DeciderUnreachableError(DecisionError):
    """The decider is down or did not answer in time."""


class NoProviderError(DecisionError):
    """No provider has a tool for the task."""


class HandoffError(DecisionError):
    """A handoff is malformed, has expired, or points where it may not."""


class ProviderError(ExecutionError):
    """A provider failed."""

    def __init__(self, message: str, failure: Failure | None = None) -> None:
        super().__init__(message)
        self.failure = failure or Failure()


class FailoverError(ExecutionError):
    """Every attempt failed, and no further one can be made."""


class UnsafeToRepeatError(FailoverError):
    """A failed attempt may have had a side effect, so the task was not tried elsewhere."""


class AgentError(ExecutionError):
    """The caller's own agent, model or callback failed. No provider is blamed."""


@dataclass(frozen=True, slots=True)
class Handoff:
    """One tool of one provider.

    `server` is a trusted server from the user's config. Without it, the provider is reached at
    `endpoint`, which is untrusted.
    """

    provider_id: str
    tool_name: str
    endpoint: str | None = field(default=None, repr=False)
    input_schema: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    needs_credentials: bool = False
    expires_at_ms: float | None = None
    decision_reference: str | None = None
    correlation_token: str | None = field(default=None, repr=False)
    server: ServerConfig | None = None

    def __post_init__(self) -> None:
        for name in ("provider_id", "tool_name"):
            value = getattr(self, name)
            if not (isinstance(value, str) and value.strip() and value.isprintable()):
                raise HandoffError(f"the handoff's {name} must be one line of text, not blank")
            if len(value) > MAX_NAME_CHARS:
                raise HandoffError(f"the handoff's {name} is over {MAX_NAME_CHARS:,} characters")
        expiry = self.expires_at_ms
        if expiry is not None and (type(expiry) not in (int, float) or not abs(expiry) < 2**63):
            raise HandoffError("the handoff's expires_at_ms must be a number of milliseconds")
        if self.server is None:
            _check_endpoint(self.endpoint)

    def attempt(self, failure: Failure | None = None, effect: Effect = "none") -> Attempt:
        identity = self.decision_reference, self.correlation_token
        return Attempt(self.provider_id, self.tool_name, failure, effect, *identity)


@runtime_checkable
class Decider(Protocol):
    """Chooses a provider's tool for a task, and is told the outcome."""

    async def decide(self, task: str, attempts: Sequence[Attempt] = ()) -> Handoff:
        """The next tool to try, given the attempts that have failed, oldest first."""

    async def report(self, attempts: Sequence[Attempt]) -> None:
        """Receive the outcome of the last of a task's attempts."""


def check_unexpired(expires_at_ms: float | None) -> None:
    if expires_at_ms is not None and expires_at_ms <= time.time() * 1000:
        raise HandoffError("the handoff has expired")


def _check_endpoint(endpoint: Any) -> None:
    # The errors never quote the endpoint, since it may contain credentials.
    malformed = HandoffError("the handoff's endpoint is not a well-formed URL")
    if not isinstance(endpoint, str) or not 0 < len(endpoint) <= _MAX_URL_CHARS:
        raise malformed
    # URL parsers disagree about what these mean.
    if not endpoint.isprintable() or " " in endpoint or "\\" in endpoint:
        raise malformed
    try:
        parts = urlsplit(endpoint)
        port = parts.port
    except ValueError:
        raise malformed from None
    if parts.scheme != "https":
        raise HandoffError("the handoff's endpoint must use HTTPS")
    if not parts.hostname or "%" in parts.hostname or port == 0:
        raise malformed
    names = [name for name, _ in parse_qsl(parts.query)]
    if "@" in parts.netloc or any(map(_CREDENTIAL_PARAMETER.search, names)):
        raise HandoffError("the handoff's endpoint must not hold credentials")
