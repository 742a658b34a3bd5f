"""Bridge sync and async code: await any callback, and run a coroutine from sync code."""

import asyncio
import functools
import inspect
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from agent_tool_router.errors import InputError

T = TypeVar("T")
_starting = threading.Lock()


async def run_callback(function: Callable[..., Any], *arguments: Any) -> Any:
    """Await a function of either kind. A plain one gets a thread, so that time-outs still fire."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    result = await asyncio.to_thread(function, *arguments)
    return await result if inspect.isawaitable(result) else result


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run on a shared background loop, since an LLM client's connections are tied to one loop."""
    with _starting:
        loop, thread = _background(os.getpid())
    if thread is threading.current_thread():
        coroutine.close()
        raise InputError("invoke cannot be called by an agent that it runs: await ainvoke there")
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C, no further call may be made.


@functools.cache
def _background(process: int) -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    """One for each process, since a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="agent-tool-router", daemon=True)
    thread.start()
    return loop, thread
