"""The base class of the clients that wrap a provider's SDK."""

import asyncio
import contextlib
import functools
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar
from urllib.parse import urlsplit

from agent_tool_router.common.arguments import check_count, check_text
from agent_tool_router.errors import InputError, import_extra
from agent_tool_router.llm.protocol import Completion, LLMError, Messages, Schema
from agent_tool_router.tools import Tool, read_tool

# The SDKs insist on a key, and local servers take any.
_NO_KEY = "none"
_KEY_ADVICE = "No key was sent: pass api_key, or set {0}_API_KEY and this address as {0}_BASE_URL"
_SECONDS = 5.0
_FROM_ENVIRONMENT = ("organization", "project", "admin_api_key", "auth_token")


class SDKClient(ABC):
    """`options`, such as `temperature=0`, are added to each request.

    `timeout` is in seconds per attempt, and 5 by default. A call's overrides the client's.
    """

    package: ClassVar[str]
    classes: ClassVar[tuple[str, str]]
    """The names of the SDK's sync and async clients."""
    variable_prefix: ClassVar[str]
    default_url: ClassVar[str]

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
        key_variable, url_variable = (
            f"{self.variable_prefix}_{n}" for n in ("API_KEY", "BASE_URL")
        )
        url = str(base_url or "") or os.environ.get(url_variable) or self.default_url
        at_provider = _origin(url) == _origin(self.default_url)
        # Credentials in the environment go only to the provider, or to the environment's base URL.
        self._gets_environment = api_key != "" and (
            at_provider or url.rstrip("/") == os.environ.get(url_variable, "").rstrip("/")
        )
        key = api_key or (os.environ.get(key_variable) if self._gets_environment else None)
        if not key and at_provider:
            raise InputError(
                f"{type(self).__name__} has no key: set {key_variable}, or pass api_key, "
                "or base_url for a local server"
            )
        self._settings = {
            "api_key": key or _NO_KEY,
            "base_url": url,
            "timeout": timeout or _SECONDS,
            "max_retries": check_count(max_retries, "max_retries"),
        }
        self._given = {"api_key": api_key, "base_url": base_url, "max_retries": max_retries}
        self._client = self._connect(self.classes[0])
        self._of_thread = threading.local()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the arguments, so that a key read from the environment is not included."""
        settings = {**self._given, "timeout": self.timeout, **self.options}
        return functools.partial(type(self), **settings), (self.model,)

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
        client = getattr(self._sdk, kind)(**self._settings, **settings)
        # OpenRouter's client is on OpenAI's SDK, which reads OpenAI's variables.
        if not self._gets_environment or self.variable_prefix != self.package.upper():
            for setting in _FROM_ENVIRONMENT:
                setattr(client, setting, None)
            client._custom_headers = {}
        return client

    async def _async_client(self) -> Any:
        """One for each event loop, since a connection dies with the loop that opened it."""
        loop = asyncio.get_running_loop()
        if getattr(self._of_thread, "loop", None) is not loop:
            # Loading certificates blocks. An SDK-owned pool would also be closed on the wrong loop.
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
            keyless = status in (401, 403) and self._settings["api_key"] == _NO_KEY
            advice = f". {_KEY_ADVICE.format(self.variable_prefix)}" if keyless else ""
            raise LLMError(f"{self!r} failed: {error}{advice}", status) from error


def _origin(url: str) -> tuple[str, str]:
    try:
        parts = urlsplit(url.lower())
    except ValueError:
        raise InputError("base_url is not a well-formed URL") from None
    return parts.scheme, parts.netloc.removesuffix(":443")


def _check_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise InputError(f"timeout must be a number of seconds over 0, got {timeout!r:.40}")
    return timeout


def object_schema(tool: Tool) -> dict[str, Any]:
    """The tool's parameters with an explicit object type, which providers require."""
    return {"type": "object", "properties": {}, **tool.parameters}
