"""Run ranking off the event loop, and turn its failures into HTTP errors."""

import asyncio
import contextlib
import logging
import threading
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

import anyio
from fastapi import HTTPException

from agent_tool_router.errors import InputError
from agent_tool_router.http_guard.middleware import Receive
from agent_tool_router.selector import Selector
from agent_tool_router.server.metrics import CLIENT_LEFT

Result = TypeVar("Result")
_log = logging.getLogger(__name__)
_serving = ContextVar("serving", default=False)
_client_left: ContextVar[threading.Event] = ContextVar("client_left")


class _Abandoned(BaseException):
    """Not an `Exception`, which a selector would catch and answer by offering every tool."""


def stop_if_client_left() -> None:
    """Abort if the client has disconnected. Long work in a pool calls this between steps."""
    if (left := _client_left.get(None)) and left.is_set():
        raise _Abandoned


def _drop_error_messages(record: logging.LogRecord) -> bool:
    if _serving.get() and isinstance(record.args, tuple):
        record.args = tuple(type(a) if isinstance(a, Exception) else a for a in record.args)
    return True


# A selector that fails open logs the error, whose message may quote the request.
logging.getLogger(Selector.__module__).addFilter(_drop_error_messages)


class WorkerPool:
    """A few threads and a queue. Slow work in one pool does not hold up another's."""

    def __init__(self, threads: int, capacity: int) -> None:
        self._threads = anyio.CapacityLimiter(threads)
        self._free = capacity

    async def run_for(self, receive: Receive, work: Callable[[], Result]) -> Result:
        """Like `run`, but drops the work if the client disconnects. Read the body first."""
        left, waiting = threading.Event(), anyio.CancelScope()

        async def watch() -> None:
            if (await receive())["type"] == "http.disconnect":
                left.set()
                waiting.cancel()  # Frees the queue slot. Work that has started checks `left`.

        watching, token = asyncio.create_task(watch()), _client_left.set(left)
        try:
            with waiting, contextlib.suppress(_Abandoned):
                return await self.run(work)
            raise HTTPException(CLIENT_LEFT, "the client left")
        finally:
            watching.cancel()
            _client_left.reset(token)

    async def run(self, work: Callable[[], Result]) -> Result:
        if not self._free:
            raise HTTPException(503, "too many requests are waiting", {"Retry-After": "1"})
        self._free -= 1
        serving = _serving.set(True)
        try:
            return await anyio.to_thread.run_sync(work, limiter=self._threads)
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        except RecursionError:
            raise HTTPException(422, "the body is nested too deeply") from None
        except Exception as error:
            # Without the error's message, which may quote the request.
            frames = "".join(traceback.format_tb(error.__traceback__))
            _log.error("a request failed with %s at:\n%s", type(error).__name__, frames)
            raise HTTPException(500, "the server failed; its log says where") from None
        finally:
            _serving.reset(serving)
            self._free += 1
