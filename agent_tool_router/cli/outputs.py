"""Check where a command will write before it starts its long work."""

import os
from pathlib import Path

from agent_tool_router.errors import InputError


def check_can_write(path: Path, option: str, *, folder: bool) -> None:
    """Whether a folder or a file can be written here, once its missing parents are made."""
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if nearest.is_dir() != (folder or nearest != path):
        raise InputError(f"{option}: {nearest} is {'a' if nearest.is_dir() else 'not a'} folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{option}: {nearest} is not writable")
