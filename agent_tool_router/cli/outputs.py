"""Check where a command will write before it starts its long work."""

import os
from pathlib import Path

from agent_tool_router.errors import InputError


def check_can_write(path: Path, option: str, *, folder: bool) -> None:
    """Raise unless a folder or file can be written at `path` after creating its parents."""
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if nearest.is_dir() != (folder or nearest != path):
        raise InputError(f"{option}: {nearest} is {'a' if nearest.is_dir() else 'not a'} folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{option}: {nearest} is not writable")
