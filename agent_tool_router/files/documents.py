"""JSON files that people edit, which may have comments and trailing commas."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jsonc

from agent_tool_router.errors import RouterError

Pairs = list[tuple[str, Any]]


def read_document(
    path: Path,
    max_bytes: int,
    decode: Callable[[bytes], str],
    make_object: Callable[[Pairs], Any],
    error_type: type[RouterError],
) -> Any:
    """The file's value. `make_object` builds each object, and so decides about repeated keys."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise error_type(f"{path}: the file is over {max_bytes:,} bytes")
        text = decode(data)
        if not text.strip():
            raise error_type(f"{path}: the file is empty")
        return jsonc.loads(text, object_pairs_hook=make_object)
    except OSError as error:
        raise error_type(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise error_type(f"{path}: the file is not UTF-8 text") from None
    except RecursionError:
        raise error_type(f"{path}: the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise error_type(f"{path}: not valid JSON {_location(error, text)}: {cause}") from None


def _location(error: json.JSONDecodeError, text: str) -> str:
    keys = re.findall(r'"([\w .-]{1,80})"\s*:', error.doc[: error.pos])
    # The parser drops comments with their line ends, so after one its line numbers are off.
    if not keys or text.startswith(error.doc[: error.pos]):
        return f"at line {error.lineno}"
    # Many objects may have that key. No value is quoted, since one may be a secret.
    owners = re.findall(r'"([\w .-]{1,80})"\s*:\s*{', error.doc[: error.pos])[-1:]
    return f"after the key {keys[-1]!r}" + "".join(f", at or after {name!r}" for name in owners)
