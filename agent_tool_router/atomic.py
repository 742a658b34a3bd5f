"""Write a file so that it holds either all of the old content or all of the new."""

import contextlib
import os
import shutil
import uuid
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """A file that is replaced keeps its permissions. A link is replaced, not followed."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            with contextlib.suppress(OSError):
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
