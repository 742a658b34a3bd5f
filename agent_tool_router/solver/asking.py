"""Talk to the LLM for one task: count its tokens, and validate its replies against a schema."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from agent_tool_router.common.arguments import well_formed
from agent_tool_router.llm.protocol import LLM, Completion, Messages, Schema
from agent_tool_router.llm.replies import ReplyError, read_reply
from agent_tool_router.llm.sdk_client import SDKClient
from agent_tool_router.solver.errors import CodeError, SolverError
from agent_tool_router.solver.solution import PHASES, Usage
from agent_tool_router.tools import Tool

T = TypeVar("T")
_MAX_FEEDBACK_CHARS = 6_000
# The clients' default timeout is meant for the selector. Writing code takes minutes.
_REPLY_SECONDS = 300


def opening(instructions: str, request: str) -> list[dict[str, Any]]:
    asked = {"role": "user", "content": well_formed(request)}
    return [{"role": "system", "content": instructions}, asked]


def shorten(text: str, most: int) -> str:
    text = well_formed(text)
    if len(text) <= most:
        return text
    return f"{text[:most]}\n[{len(text) - most:,} more characters were cut]"


class Asker:
    def __init__(
        self, llm: LLM, max_tokens: int, max_rounds: int, cancelled: threading.Event
    ) -> None:
        self._complete: Callable[..., Completion] = llm.complete
        if isinstance(llm, SDKClient) and llm.timeout is None:
            self._complete = functools.partial(llm.complete, timeout=_REPLY_SECONDS)
        self._max_tokens, self._max_rounds = max_tokens, max_rounds
        self._cancelled = cancelled
        self.usage = dict.fromkeys(PHASES, Usage())

    def check_may_go_on(self) -> None:
        if self._cancelled.is_set():
            raise SolverError("the task was cancelled")
        if (spent := sum(usage.tokens for usage in self.usage.values())) >= self._max_tokens:
            raise SolverError(f"{spent:,} tokens are spent, and the limit is {self._max_tokens:,}")

    def complete(
        self,
        phase: str,
        messages: Messages,
        tools: Sequence[Tool] = (),
        schema: Schema | None = None,
    ) -> Completion:
        self.check_may_go_on()
        reply = self._complete(list(messages), tools=tools, schema=schema)
        before = self.usage[phase]
        self.usage[phase] = Usage(
            before.calls + 1,
            before.input_tokens + reply.input_tokens,
            before.output_tokens + reply.output_tokens,
        )
        return dataclasses.replace(reply, text=well_formed(reply.text))

    def ask(
        self, phase: str, messages: Messages, schema: Schema, accept: Callable[[Any], T], goal: str
    ) -> T:
        """Ask until `accept` takes a reply. What was wrong with each goes back to the LLM."""
        for _ in range(self._max_rounds):
            text = self.complete(phase, messages, schema=schema).text
            try:
                return accept(read_reply(text, schema))
            except (ReplyError, CodeError) as error:
                fault = shorten(str(error), _MAX_FEEDBACK_CHARS)
            messages = [
                *messages,
                {"role": "assistant", "content": text or "(nothing)"},
                {"role": "user", "content": f"That failed: {fault}\nSend all of it, corrected."},
            ]
        raise SolverError(f"no {goal} after {self._max_rounds} tries; the last failed: {fault}")
