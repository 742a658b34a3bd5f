"""Limit the size and repair the text of an HTTP reply before the SDK reads it."""

from collections.abc import AsyncIterator, Callable

import httpx2

from agent_tool_router.mcp import lines


class ReplyTooLargeError(httpx2.StreamError, httpx2.SSEError):
    """With these base classes, the SDK fails only the one request and keeps the connection."""


class ScreenedBody(httpx2.AsyncByteStream):
    """Yields whole lines, so that a secret that `screen` looks for is never split across chunks.

    The size limit applies to the whole body, or to each line of an `endless` stream.
    """

    def __init__(
        self,
        inner: httpx2.AsyncByteStream,
        screen: Callable[[bytes], bytes],
        *,
        endless: bool,
    ) -> None:
        self._inner, self._screen, self._endless = inner, screen, endless

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held: list[bytes] = []
        size = 0
        async for chunk in self._inner:
            size += len(chunk)
            if size > lines.MAX_MESSAGE_BYTES:
                raise ReplyTooLargeError(f"its reply is over {lines.MAX_MESSAGE_BYTES:,} bytes")
            if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
                yield lines.mended(self._screen(b"".join([*held, chunk[:end]])))
                held.clear()
                size = len(chunk) - end if self._endless else size
            held.append(chunk[end:])
        yield lines.mended(self._screen(b"".join(held)))

    async def aclose(self) -> None:
        await self._inner.aclose()


def is_compressed(response: httpx2.Response) -> bool:
    return bool(response.headers.get("Content-Encoding", "identity").lower() != "identity")
