"""Write a file so that it holds either all of the old content or all of the new."""

import contextlib
import os
import shutil
import uuid
from pathlib import Path


def write_atomically(path: Path, data: bytes, partial_name: str | None = None) -> None:
    """Replace `path`, keeping its permissions. A symlink is replaced, not followed.

    `partial_name` names the temporary file. A caller that holds a lock can use a fixed name, so
    that repeated crashes leave at most one temporary file behind.
    """
    partial = path.with_name(partial_name or f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            with contextlib.suppress(OSError):
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
