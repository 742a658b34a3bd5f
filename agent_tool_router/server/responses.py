"""Answer in JSON, errors included."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from agent_tool_router.text.passages import passage

_FAULTS_SHOWN, _DETAIL_CHARS = 3, 250


class AsciiJson(JSONResponse):
    """Escapes non-ASCII, since a JSON string may hold a lone surrogate, which UTF-8 cannot."""

    def render(self, content: Any) -> bytes:
        try:
            return json.dumps(
                content, allow_nan=False, separators=(",", ":"), default=_plain
            ).encode()
        except ValueError:  # A schema has NaN or Infinity. Like JavaScript, write null.
            text = json.dumps(content, default=_plain)
            return json.dumps(json.loads(text, parse_constant=lambda _: None)).encode()


def _plain(value: Any) -> Any:
    return dict(value) if isinstance(value, BaseModel | Mapping) else str(value)


async def refused(request: Request, error: HTTPException) -> AsciiJson:
    return AsciiJson(
        {"detail": passage(error.detail, _DETAIL_CHARS)}, error.status_code, error.headers
    )


async def malformed(request: Request, error: RequestValidationError) -> AsciiJson:
    """One line that names the fields. FastAPI's own answer would repeat the whole input."""
    if isinstance(error.body, bytes):
        return AsciiJson({"detail": "send JSON, with 'Content-Type: application/json'"}, 415)
    faults = error.errors()
    if faults[0]["type"] == "json_invalid":
        cause, offset = faults[0]["ctx"]["error"], faults[0]["loc"][-1]
        return AsciiJson({"detail": f"the body is not JSON: {cause} (character {offset})"}, 400)
    return AsciiJson({"detail": "; ".join(map(_describe, faults[:_FAULTS_SHOWN]))}, 422)


def _describe(fault: Mapping[str, Any]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step:.60}" for step in fault["loc"][1:])
    path = "".join(steps).removeprefix(".")
    if not path:
        return "the body must be a JSON object with the fields that /openapi.json lists"
    return f"{path}: {'no such field' if fault['type'] == 'extra_forbidden' else fault['msg']}"
