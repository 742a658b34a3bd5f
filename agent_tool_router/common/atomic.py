"""Write a file so that it holds either all of the old content or all of the new."""

import contextlib
import os
import shutil
import uuid
from pathlib import Path


def write_atomically(path: Path, data: bytes, partial_name: str | None = None) -> None:
    """A file that is replaced keeps its permissions. A link is replaced, not followed.

    A caller that holds a lock can give one `partial_name`, so that crashes leave no pile of files.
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
