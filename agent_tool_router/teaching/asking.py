"""Send the prompts to an LLM, several at a time, and ask again for what is still missing."""

import asyncio
import itertools
import logging
from collections.abc import Callable

from agent_tool_router.errors import InputError, RouterError
from agent_tool_router.llm import LLM, LLMError
from agent_tool_router.llm.replies import ReplyError
from agent_tool_router.teaching.answers import SCHEMA
from agent_tool_router.teaching.lesson import Lesson
from agent_tool_router.teaching.prompts import TOOLS_PER_PROMPT, Prompt, prompts_for

_ROUNDS, _REREAD_SECONDS = 3, 0.5
_BAD_REQUEST, _PASSING_STATUSES = 400, (408, 409, 429)
_log = logging.getLogger(__name__)


class Asker:
    def __init__(self, lesson: Lesson, llm: LLM, jobs: int) -> None:
        self._lesson, self._llm, self._jobs = lesson, llm, jobs
        self.input_tokens = self.output_tokens = self._replies = 0
        self._fatal: RouterError | None = None

    async def ask_all(self, progress: Callable[[int], None]) -> None:
        """`progress` is called with the number of tools that are done."""
        lesson = self._lesson
        for attempt in range(_ROUNDS):
            # An answer may have been cut off for its length, so each round asks for less at once.
            size = TOOLS_PER_PROMPT >> attempt
            waiting = prompts_for(lesson.router, set(lesson.file.pending()), lesson.about, size)
            await asyncio.gather(*(self._work(waiting, progress) for _ in range(self._jobs)))
            # A refusal may be of one prompt alone, as answers that came after it can show.
            if self._fatal and not self._may_pass(self._fatal):
                raise self._fatal
            self._fatal = None

    async def _work(self, waiting: list[Prompt], progress: Callable[[int], None]) -> None:
        """After a fatal error no request is started, but those under way are paid for and kept."""
        while waiting and not self._fatal:
            prompt = waiting.pop(0)
            names = [tool.name for tool in prompt.tools]
            try:
                await self._save(await self._ask(prompt), names)
            except RouterError as error:
                if not self._may_pass(error):
                    self._fatal = self._fatal or error
                    return
                _log.warning("no hints for the tools from %r to %r: %s", names[0], names[-1], error)
            progress(len(self._lesson.added.tools))

    async def _save(self, answer: str, names: list[str]) -> None:
        """A person may have saved half an edit. The answer is paid for, so it waits."""
        for tries in itertools.count():
            try:
                self._lesson.take(answer, names)
                return
            except InputError as error:
                if not tries:
                    _log.warning("%s. An answer is waiting until that is mended", error)
                await asyncio.sleep(_REREAD_SECONDS)

    def _may_pass(self, error: RouterError) -> bool:
        """A wrong key, model or address would fail every request alike."""
        if not isinstance(error, LLMError):
            return isinstance(error, ReplyError)
        if error.status is None or error.status == _BAD_REQUEST:
            return self._replies > 0
        return error.status >= 500 or error.status in _PASSING_STATUSES

    async def _ask(self, prompt: Prompt) -> str:
        messages = [
            {"role": "system", "content": prompt.instructions},
            {"role": "user", "content": prompt.request},
        ]
        reply = await self._llm.acomplete(messages, schema=SCHEMA)
        self._replies += 1
        self.input_tokens += reply.input_tokens
        self.output_tokens += reply.output_tokens
        return reply.text
