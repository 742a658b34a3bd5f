"""Read the user's files: rows of JSON, JSON Lines, CSV and Parquet, and files of tools."""

from agent_tool_router.files.rows import OnError, read_rows, stop
from agent_tool_router.files.text import Rows
from agent_tool_router.files.tool_files import read_tools_file

__all__ = ["OnError", "Rows", "read_rows", "read_tools_file", "stop"]
