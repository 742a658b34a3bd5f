"""Read the user's files: rows of JSON, JSON Lines, CSV and Parquet, and files of tools."""

import json
import os
from pathlib import Path
from typing import Any

from agent_tool_router.errors import ToolError
from agent_tool_router.tool_dialects import read_tools
from agent_tool_router.tools import Tool


def read_tools_file(path: str | os.PathLike[str]) -> list[Tool]:
    """The tools of a JSON or JSON Lines file, or of a folder with one such file a server."""
    path = Path(path)
    try:
        if path.is_dir():
            return read_tools({file.stem: _load(file) for file in sorted(path.glob("*.json*"))})
        return read_tools(_load(path))
    except (OSError, ValueError) as error:
        raise ToolError(f"{path}: {error}") from None


def _load(path: Path) -> Any:
    text = path.read_text("utf-8-sig")
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    return json.loads(text)
