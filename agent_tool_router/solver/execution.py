"""Run written tools: ask for approval and keys first, and keep the keys out of what comes back."""

import json
import threading
import uuid
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any

from agent_tool_router.common.redaction import Redactor
from agent_tool_router.solver.errors import CodeError, NotAllowedError
from agent_tool_router.solver.sandbox import Job, Runner, Sandbox
from agent_tool_router.solver.written import WrittenTool

Approve = Callable[[WrittenTool], bool]
"""Shows the user `tool.code` and `tool.requests`, and returns their answer."""

GetKey = Callable[[str], str | None]
"""Returns the value for an environment variable that an approved tool names."""

HOW_TO_APPROVE = "pass approve, or run the command on a terminal"
_OUTPUT_TAIL = 2_000


class CodeExecutor:
    """Approvals and keys last as long as this object, and are never written down."""

    def __init__(self, runner: Runner, approve: Approve | None, get_key: GetKey) -> None:
        self._runner, self._approve, self._get_key = runner, approve, get_key
        self._approved: set[tuple[str, ...]] = set()
        self._keys: dict[str, str] = {}
        self._asking = threading.Lock()

    @property
    def can_approve(self) -> bool:
        return self._approve is not None

    def require_runner(self) -> None:
        """Fail before tokens are spent on code that could not be run."""
        if isinstance(self._runner, Sandbox):
            self._runner.check()

    def allow(self, tool: WrittenTool) -> None:
        """Get what the tool needs from the user, or raise `NotAllowedError`."""
        asked = (tool.code, *tool.requests)
        with self._asking:
            if tool.requests and asked not in self._approved:
                if self._approve is None or self._approve(tool) is not True:
                    wants = "; ".join(tool.requests)
                    how = "" if self.can_approve else f" ({HOW_TO_APPROVE})"
                    raise NotAllowedError(f"{tool.name} was not approved to: {wants}{how}")
                self._approved.add(asked)
            for variable in tool.keys:
                if variable not in self._keys:
                    if not (key := (self._get_key(variable) or "").strip()):
                        raise NotAllowedError(f"{tool.name} needs the key {variable}: none given")
                    self._keys[variable] = key

    def check(self, tool: WrittenTool) -> None:
        self._run(tool, None)

    def call(self, tool: WrittenTool, arguments: Mapping[str, Any]) -> str:
        return self._run(tool, json.dumps(arguments))

    def _run(self, tool: WrittenTool, arguments: str | None) -> str:
        self.allow(tool)
        keys = {variable: self._keys[variable] for variable in tool.keys}
        marker = uuid.uuid4().hex
        harness = resources.files(__package__).joinpath("harness.py").read_text("utf-8")
        program = f"{harness}\nmain{(tool.code, tool.function, arguments, marker)!a}\n"
        try:
            output = self._runner(Job(program, keys, tool.network, tool.packages))
        except CodeError as error:
            raise CodeError(hide_keys(str(error), keys)) from None
        printed, _, rest = output.partition(marker)
        try:
            outcome = json.loads(rest.partition("\n")[0])
            if "value" in outcome:
                return hide_keys(as_text(outcome["value"]), keys)
            failure = str(outcome["error"])
        except (ValueError, TypeError, KeyError, RecursionError):
            failure = "it ended without a result"
        # Hidden before it is cut, so that no part of a key is left.
        if printed := hide_keys(printed, keys).strip()[-_OUTPUT_TAIL:]:
            printed = f"\nIt printed:\n{printed}"
        raise CodeError(hide_keys(failure, keys).rstrip() + printed)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def hide_keys(text: str, keys: Mapping[str, str]) -> str:
    """Replace each key by its variable's name."""
    return Redactor({key: f"[{variable}]" for variable, key in keys.items()})(text)
