"""A model's folder: files are verified when read, and a save is atomic.

Each file has part of its checksum in its name, and the manifest lists the checksums. A save writes
its files beside the old ones, and takes effect only when it replaces the manifest.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from agent_tool_router.common.atomic import write_atomically
from agent_tool_router.errors import ModelError

MANIFEST, CARD, LOCK = "router.json", "README.md", ".lock"
FORMAT, FORMAT_VERSION = "agent-tool-router", 5
_SAFE_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
_STORED = re.compile(
    r"(catalog|detector|hints|learned|ranker|(encoder|multilingual)--.+)-[0-9a-f]{12}(\.\w+)?"
    r"|\.[0-9a-f]{32}\.partial"
)


@dataclass(frozen=True)
class Manifest:
    """The contents of `router.json`: the checksum of each of the model's files."""

    folder: Path
    checksums: Mapping[str, str]
    card: str
    """The checksum of the generated model card, which shows whether the user has edited it."""
    version: int = FORMAT_VERSION

    def stored_name(self, name: str) -> str:
        path = PurePosixPath(name.replace("/", "--"))
        return f"{path.stem}-{self.checksums[name][:12]}{path.suffix}"

    @property
    def stored_names(self) -> set[str]:
        return set(map(self.stored_name, self.checksums))

    def size(self, name: str) -> int:
        """How many bytes the file has, or 0 if it is missing."""
        path = self.folder / self.stored_name(name)
        return path.stat().st_size if os.path.isfile(path) else 0

    def read(self, name: str) -> bytes:
        if name not in self.checksums:
            raise ModelError(f"{self.folder / MANIFEST} does not list {name}")
        path = self.folder / self.stored_name(name)
        data = _read(path)
        if _checksum(data) != self.checksums[name]:
            raise ModelError(f"{path} is truncated or altered: its checksum does not match")
        return data


def is_model(folder: Path) -> bool:
    return os.path.isfile(folder / MANIFEST)


def bundled_folder() -> Path:
    """The bundled model's folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return (
        package / "artifacts" if is_model(package / "artifacts") else package.parent / "artifacts"
    )


def is_stored_file(name: str) -> bool:
    return bool(_STORED.fullmatch(name))


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not is_model(folder):
        cause = f"it has no {MANIFEST}" if os.path.isdir(folder) else "there is no such folder"
        raise ModelError(f"{folder} is not a saved router: {cause}")
    try:
        content = json.loads(_read(path))
        if content["format"] != FORMAT:
            raise ValueError(f"its format is {content['format']!r}")
        if content["version"] > FORMAT_VERSION:
            raise ModelError(
                f"{path} has format version {content['version']}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade agent-tool-router"
            )
        for name, checksum in content["files"].items():
            if not (_SAFE_NAME.fullmatch(name) and re.fullmatch("[0-9a-f]{64}", checksum)):
                raise ValueError(f"it lists {name!r} with checksum {checksum!r}")
        return Manifest(folder, content["files"], content["card"], content["version"])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(f"{path} is truncated, altered or not ours: {error!r}") from None


def check_writable(folder: Path) -> Manifest | None:
    """Raise if the folder holds something other than a model. Returns its manifest, if any."""
    if is_model(folder):
        return read_manifest(folder)
    if folder.exists() and not folder.is_dir():
        raise ModelError(f"cannot save to {folder}: it is a file")
    # An interrupted first save leaves model files but no manifest.
    if folder.exists() and not all(is_stored_file(n) or n == LOCK for n in os.listdir(folder)):
        raise ModelError(f"cannot save to {folder}: it is not empty, and is not a saved router")
    return None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock the folder against saves by other threads and processes. The lock is reentrant."""
    from filelock import FileLock

    try:
        lock = FileLock(folder.resolve() / LOCK, is_singleton=True)
        lock.acquire()
    except OSError as error:
        raise ModelError(f"cannot save to {folder}: {error}") from error
    try:
        yield
    finally:
        lock.release()


def write_folder(
    folder: Path,
    files: Mapping[str, bytes],
    card: bytes,
    loaded_from: MutableMapping[Path, Mapping[str, str]],
) -> None:
    """Save a model's files, keeping the user's own files and an edited model card.

    If the folder is in `loaded_from`, raise rather than overwrite a model saved there since.
    """
    new = Manifest(folder, {name: _checksum(data) for name, data in files.items()}, _checksum(card))
    content = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "files": new.checksums,
        "card": new.card,
    }
    try:
        check_writable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            old, expected = check_writable(folder), loaded_from.get(folder.resolve())
            if old and expected and old.checksums not in (expected, new.checksums):
                raise ModelError(
                    f"cannot save to {folder}: another router was saved there since this one was "
                    "loaded from it, and would be lost; load it again, or save to another folder"
                )
            try:
                for name, data in files.items():
                    write_atomically(folder / new.stored_name(name), data)
                write_atomically(folder / MANIFEST, json.dumps(content, indent=1).encode())
            finally:
                _remove_unlisted(folder)
            if expected:
                loaded_from[folder.resolve()] = new.checksums
            path = folder / CARD
            if not path.exists() or (old and _checksum(_read(path)) == old.card):
                write_atomically(path, card)
    except OSError as error:
        raise ModelError(f"cannot save to {folder}: {error}") from error


def _remove_unlisted(folder: Path) -> None:
    """Delete the model files and temporary files that the current manifest does not list."""
    used = read_manifest(folder).stored_names if is_model(folder) else set()
    for name in set(filter(is_stored_file, os.listdir(folder))) - used:
        with contextlib.suppress(OSError):
            (folder / name).unlink()


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
