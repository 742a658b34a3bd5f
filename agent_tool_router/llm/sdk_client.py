"""What the clients on the providers' SDKs share."""

import asyncio
import contextlib
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from agent_tool_router.arguments import check_count, check_text
from agent_tool_router.errors import InputError, import_extra
from agent_tool_router.llm.protocol import Completion, LLMError, Messages, Schema
from agent_tool_router.tool_dialects import read_tool
from agent_tool_router.tools import Tool

# The SDKs insist on a key, and local servers take any.
_NO_KEY = "none"
_SECONDS = 5.0


class SDKClient(ABC):
    """`options` go into each request, as `temperature=0`.

    `timeout` is in seconds, for each try. A call's own comes first, then the client's, then 5.
    """

    package: ClassVar[str]
    classes: ClassVar[tuple[str, str]]
    """The names of the SDK's sync and async clients."""
    variable_prefix: ClassVar[str]
    default_url: ClassVar[str | None] = None

    def __init__(
        self,
        model: str,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        timeout: float | None = None,
        max_retries: int = 0,
        **options: Any,
    ) -> None:
        if not check_text(model, "model").strip():
            raise InputError("model must name a model")
        self.model, self.options, self.timeout = model, options, _check_timeout(timeout)
        self._sdk = import_extra(self.package, self.package)
        key_variable = f"{self.variable_prefix}_API_KEY"
        api_key = api_key or os.environ.get(key_variable)
        base_url = base_url or os.environ.get(f"{self.variable_prefix}_BASE_URL")
        if not api_key and not base_url:
            raise InputError(
                f"{type(self).__name__} has no key: set {key_variable}, or pass api_key, "
                "or base_url for a local server"
            )
        self._settings = {
            "api_key": api_key or _NO_KEY,
            "base_url": base_url or self.default_url,
            "timeout": timeout or _SECONDS,
            "max_retries": check_count(max_retries, "max_retries"),
        }
        self._client = self._connect(self.classes[0])
        self._of_thread = threading.local()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    def complete(
        self,
        messages: Messages,
        *,
        tools: Sequence[Any] = (),
        schema: Schema | None = None,
        timeout: float | None = None,
    ) -> Completion:
        request = self._request(messages, [read_tool(tool) for tool in tools], schema)
        request["timeout"] = _check_timeout(timeout) or self._settings["timeout"]
        with self._errors():
            return self._read(self._send(self._client, request))

    async def acomplete(
        self,
        messages: Messages,
        *,
        tools: Sequence[Any] = (),
        schema: Schema | None = None,
        timeout: float | None = None,
    ) -> Completion:
        request = self._request(messages, [read_tool(tool) for tool in tools], schema)
        request["timeout"] = _check_timeout(timeout) or self._settings["timeout"]
        client = await self._async_client()
        with self._errors():
            return self._read(await self._send(client, request))

    @abstractmethod
    def _request(
        self, messages: Messages, tools: list[Tool], schema: Schema | None
    ) -> dict[str, Any]: ...

    @abstractmethod
    def _send(self, client: Any, request: dict[str, Any]) -> Any: ...

    @abstractmethod
    def _read(self, answer: Any) -> Completion: ...

    def _connect(self, kind: str, **settings: Any) -> Any:
        return getattr(self._sdk, kind)(**self._settings, **settings)

    async def _async_client(self) -> Any:
        """One for each event loop, since a connection dies with the loop that opened it."""
        loop = asyncio.get_running_loop()
        if getattr(self._of_thread, "loop", None) is not loop:
            # Loading certificates blocks. The SDK would close a pool of its own on the wrong loop.
            pool = await asyncio.to_thread(self._sdk.DefaultAsyncHttpxClient)
            self._of_thread.client = self._connect(self.classes[1], http_client=pool)
            self._of_thread.loop = loop
        return self._of_thread.client

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except self._sdk.APIError as error:
            status = getattr(error, "status_code", None)
            raise LLMError(f"{self!r} failed: {error}", status) from error


def _check_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise InputError(f"timeout must be a number of seconds over 0, got {timeout!r:.40}")
    return timeout


def object_schema(tool: Tool) -> dict[str, Any]:
    """Providers refuse parameters that do not say that they are an object."""
    return {"type": "object", "properties": {}, **tool.parameters}
