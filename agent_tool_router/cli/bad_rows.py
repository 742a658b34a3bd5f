"""The `--skip-bad-rows` option."""

from dataclasses import dataclass

from agent_tool_router.cli.terminal import note
from agent_tool_router.errors import TraceError


@dataclass
class BadRows:
    """An `on_error` that stops at a bad row, or reports and counts it."""

    skip: bool
    count: int = 0

    def __call__(self, error: TraceError) -> None:
        if not self.skip:
            raise error from None
        self.count += 1
        note("skipped", str(error))
