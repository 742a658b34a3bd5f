"""What protects `serve` and the gateway when they listen on HTTP."""

from agent_tool_router.http_guard.middleware import HttpGuard
from agent_tool_router.http_guard.sockets import TOKEN_VARIABLE, listen, token_for, url_of

__all__ = ["TOKEN_VARIABLE", "HttpGuard", "listen", "token_for", "url_of"]
