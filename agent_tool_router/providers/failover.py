"""The rules for going from one attempt to the next."""

import asyncio
import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from agent_tool_router.common.arguments import check_count, check_seconds, check_text
from agent_tool_router.errors import InputError
from agent_tool_router.mcp.effects import Effect
from agent_tool_router.providers.decisions import (
    Attempt,
    Decider,
    DeciderUnreachableError,
    FailoverError,
    Handoff,
    HandoffError,
    NoProviderError,
    UnsafeToRepeatError,
    check_unexpired,
)

_FINAL_CODES = ("PAYMENT_REQUIRED", "AUTH_INVALID")
_log = logging.getLogger(__name__)


def check_repeat(attempts: Sequence[Attempt], next_effect: Effect = "none") -> None:
    """Refuse to go on if a side effect could happen twice."""
    for attempt in attempts:
        if attempt.effect == "possible" or (attempt.effect, next_effect) == (
            "idempotent",
            "possible",
        ):
            raise UnsafeToRepeatError(
                f"{attempt}. It may have had a side effect, so the task was not tried elsewhere"
            )


@dataclass(frozen=True, slots=True)
class Failover:
    decider: Decider
    max_attempts: int
    decision_timeout: float
    report_timeout: float

    def __post_init__(self) -> None:
        if not isinstance(self.decider, Decider):
            raise InputError(
                f"a decider needs decide and report, got {type(self.decider).__name__}"
            )
        check_count(self.max_attempts, "max_attempts", least=1)
        check_seconds(self.decision_timeout, "decision_timeout")
        check_seconds(self.report_timeout, "report_timeout")

    async def next_handoff(self, task: str, attempts: Sequence[Attempt]) -> Handoff:
        """Ask the decider for the next handoff. Raises if no further attempt is allowed."""
        if not check_text(task, "task").strip():
            raise InputError("task must not be blank")
        check_repeat(attempts)
        tried = "; ".join(map(str, attempts))
        if len(attempts) >= self.max_attempts:
            raise FailoverError(f"every attempt failed: {tried}")
        try:
            async with asyncio.timeout(self.decision_timeout):
                handoff = await self.decider.decide(task, tuple(attempts))
        except TimeoutError as error:
            raise DeciderUnreachableError("the decider did not answer in time") from error
        except NoProviderError as error:
            if attempts:
                raise FailoverError(f"no provider is left after: {tried}") from error
            raise
        if not isinstance(handoff, Handoff):
            raise HandoffError(f"the decider must return a Handoff, got {type(handoff).__name__}")
        check_unexpired(handoff.expires_at_ms)
        for attempt in attempts:
            refused = attempt.failure and attempt.failure.error_code in _FINAL_CODES
            if refused and attempt.provider_id == handoff.provider_id:
                raise FailoverError(f"the decider chose a provider that has refused: {attempt}")
        return handoff

    async def report(self, earlier: Sequence[Attempt], attempt: Attempt) -> Attempt:
        """Report an outcome to the decider, and set `reported` if that worked. Never raises."""
        try:
            async with asyncio.timeout(self.report_timeout):
                await self.decider.report((*earlier, attempt))
        except Exception as error:
            _log.warning("an outcome could not be reported: %s", type(error).__name__)
            return attempt
        return dataclasses.replace(attempt, reported=True)
