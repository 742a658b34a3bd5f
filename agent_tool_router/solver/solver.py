"""The `Solver`."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from typing import Any

from agent_tool_router.common.arguments import Location, check_count, check_text
from agent_tool_router.errors import InputError
from agent_tool_router.llm.protocol import LLM
from agent_tool_router.router import Router
from agent_tool_router.solver.asking import Asker
from agent_tool_router.solver.errors import SandboxError, SolverError, StoreError
from agent_tool_router.solver.execution import Approve, CodeExecutor, GetKey
from agent_tool_router.solver.giving_up import checked_answer
from agent_tool_router.solver.loop import run_loop
from agent_tool_router.solver.own_tools import CallTool, OwnTools
from agent_tool_router.solver.planning import make_plan
from agent_tool_router.solver.retrieval import SHORTLIST, find_tools
from agent_tool_router.solver.sandbox import Runner, Sandbox
from agent_tool_router.solver.search import Search
from agent_tool_router.solver.solution import Solution, UnsolvedError
from agent_tool_router.solver.store import ToolStore
from agent_tool_router.solver.terminal import ask_key
from agent_tool_router.solver.writing import write_tool
from agent_tool_router.solver.written import WrittenTool
from agent_tool_router.tools import Tool

# Without this note, the LLM would think that a tool which saves a file saved it for the user.
_SANDBOXED = "It runs in a sandbox: it cannot read or change the user's files, and keeps nothing."
_log = logging.getLogger(__name__)


class Solver:
    """Solves a task with the caller's tools, those written earlier, and any that it must write.

    `tools` are Python functions, or any tool definitions if `call_tool` runs them. A fitted
    `router` applies its learned rankings to them. Without `approve`, no written tool gets network,
    packages or keys. `max_rounds` limits the tries at each structured reply or tool, `max_steps`
    the LLM calls of the last phase, and `max_tokens` the whole task.
    """

    def __init__(
        self,
        llm: LLM,
        tools: Any = (),
        *,
        call_tool: CallTool | None = None,
        router: Router | None = None,
        store: ToolStore | Location | None = None,
        runner: Runner | None = None,
        approve: Approve | None = None,
        get_key: GetKey = ask_key,
        search: Search | None = None,
        shortlist: int = SHORTLIST,
        max_rounds: int = 3,
        max_steps: int = 10,
        max_tokens: int = 100_000,
    ) -> None:
        if not callable(getattr(llm, "complete", None)):
            raise InputError(f"llm must be a client, such as OpenAIClient, got {llm!r:.40}")
        self._llm, self._search = llm, search
        self._shortlist = check_count(shortlist, "shortlist", least=1)
        self._max_rounds = check_count(max_rounds, "max_rounds", least=1)
        self._max_steps = check_count(max_steps, "max_steps", least=1)
        self._max_tokens = check_count(max_tokens, "max_tokens", least=1)
        self.store = store if isinstance(store, ToolStore) else ToolStore(store)
        self._executor = CodeExecutor(runner or Sandbox(), approve, get_key)
        self._own = OwnTools(tools, call_tool)
        base = Router.from_tools([]) if router is None else router
        own = base.for_tools(self._own.tools.values())
        self._known: tuple[dict[str, WrittenTool], Router] = {}, own

    def solve(self, task: str) -> Solution:
        """Raises `UnsolvedError` if the LLM gives up, a limit is reached, or a tool is lacking."""
        return self._solve(task, threading.Event(), None)

    async def asolve(self, task: str) -> Solution:
        """`solve`, in a worker thread. If cancelled, it stops before the next LLM or tool call."""
        cancelled = threading.Event()
        try:
            return await asyncio.to_thread(self._solve, task, cancelled, asyncio.get_running_loop())
        finally:
            cancelled.set()

    def _solve(
        self, task: str, cancelled: threading.Event, loop: asyncio.AbstractEventLoop | None
    ) -> Solution:
        if not check_text(task, "task").strip():
            raise InputError("task is empty")
        stored, router = self._catalog()
        asker = Asker(self._llm, self._max_tokens, self._max_rounds, cancelled)
        steps: tuple[str, ...] = ()
        reused: tuple[str, ...] = ()
        written: dict[str, WrittenTool] = {}

        def solution(answer: str) -> Solution:
            return Solution(checked_answer(answer), steps, reused, tuple(written), asker.usage)

        def call(name: str, arguments: Mapping[str, Any]) -> str:
            asker.check_may_go_on()
            if tool := written.get(name) or stored.get(name):
                return self._executor.call(tool, arguments)
            return self._own.call(name, arguments, loop)

        try:
            plan = make_plan(asker, task)
            steps = plan.steps
            if not plan.needs:
                return solution(plan.answer)
            found = find_tools(asker, router, task, plan.needs, self._shortlist)
            reused = tuple(dict.fromkeys(found.values()))
            self._prepare([stored[name] for name in reused if name in stored])
            for need in plan.needs:
                if need not in found:
                    self.store.check_writable()  # Fail before spending tokens on writing it.
                    draft = write_tool(asker, self._executor, self._search, task, need)
                    tool = self.store.add(draft, taken=self._own.tools)
                    written[tool.name] = tool
            tools = [
                self._own.tools.get(name) or _offered(written.get(name) or stored[name])
                for name in dict.fromkeys([*reused, *written])
            ]
            return solution(run_loop(asker, task, steps, tools, call, self._max_steps))
        except (SandboxError, StoreError):
            raise
        except SolverError as error:
            raise UnsolvedError(str(error), solution("")) from error

    def _catalog(self) -> tuple[dict[str, WrittenTool], Router]:
        """Reload the store, which other processes add to. Returns it and a router of all tools."""
        stored = {tool.name: tool for tool in self.store if tool.name not in self._own.tools}
        before, router = self._known
        if stored != before:
            router = router.for_tools([*self._own.tools.values(), *stored.values()])
            self._known = stored, router
        return stored, router

    def _prepare(self, tools: list[WrittenTool]) -> None:
        """Make sure that stored tools can run, before more tokens are spent."""
        if not tools:
            return
        self._executor.require_runner()
        for tool in tools:
            self._executor.allow(tool)
        try:
            self.store.mark_used(tool.name for tool in tools)
        except StoreError as error:  # A read-only store's tools can still be used.
            _log.warning("%s", error)


def _offered(tool: WrittenTool) -> Tool:
    return Tool(tool.name, f"{tool.description}\n\n{_SANDBOXED}", tool.parameters)
