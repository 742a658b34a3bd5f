"""Fetch the public corpora at their pinned versions, and check that they are unchanged."""

import fnmatch
import functools
import hashlib
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from pathlib import Path, PurePosixPath
from typing import Any

from agent_tool_router.common.folders import default_cache_folder
from agent_tool_router.errors import InputError

SOURCES: dict[str, dict[str, Any]] = json.loads(
    Path(__file__).with_name("sources.json").read_bytes()
)
FOLDER_VARIABLE = "AGENT_TOOL_ROUTER_CORPORA"


def corpora_folder() -> Path:
    """The folder of corpora. Each has a subfolder, with its files at their upstream paths."""
    return Path(os.environ.get(FOLDER_VARIABLE) or default_cache_folder() / "corpora")


def is_present(*names: str) -> bool:
    """Whether these corpora can be loaded with no download."""
    return all((corpora_folder() / name).exists() for name in names)


@functools.cache
def corpus_folder(name: str) -> Path:
    """The checked files of one corpus, downloaded if they are not there."""
    return fetch(SOURCES[name], corpora_folder() / name)


def fetch(source: dict[str, Any], folder: Path, host: str = "https://github.com") -> Path:
    """Fill `folder` from the repository or npm package unless it exists, and check its digest."""
    if folder.exists():
        _check(source, folder, str(folder))
        return folder
    if "how" in source:
        raise InputError(f"{folder} is missing. {source['how']}")
    origin = source.get("npm") or f"{host}/{source['repository']}/archive/{source['commit']}.tar.gz"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch) / folder.name
        try:
            url = _npm_pack(origin, Path(scratch)).as_uri() if "npm" in source else origin
            _download(url, source["files"], staged)
        except (OSError, tarfile.TarError) as error:
            raise InputError(f"cannot download {origin}: {error}") from error
        _check(source, staged, origin)
        staged.rename(folder)
    return folder


def digest(folder: Path, patterns: list[str]) -> str:
    """One hash over the paths and contents of the files that match."""
    total = hashlib.sha256()
    paths = {path.relative_to(folder).as_posix() for p in patterns for path in folder.glob(p)}
    for path in sorted(paths):
        total.update(path.encode() + hashlib.sha256((folder / path).read_bytes()).digest())
    return total.hexdigest()


def _check(source: dict[str, Any], folder: Path, origin: str) -> None:
    if (found := digest(folder, source["files"])) != source["sha256"]:
        raise InputError(f"{origin}: the files hash to {found}, not to {source['sha256']}")


def _npm_pack(package: str, folder: Path) -> Path:
    """The package's tarball, saved in `folder` from the registry that npm is set up to use."""
    command = [shutil.which("npm") or "npm", "pack", "--ignore-scripts", "--loglevel=error"]
    done = subprocess.run([*command, package], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise OSError(done.stderr.strip())
    return next(folder.resolve().glob("*.tgz"))


def _download(url: str, patterns: list[str], folder: Path) -> None:
    with (
        urllib.request.urlopen(url, timeout=60) as response,
        tarfile.open(fileobj=response, mode="r|gz") as archive,
    ):
        for member in archive:
            parts = PurePosixPath(member.name).parts[1:]
            wanted = any(fnmatch.fnmatchcase("/".join(parts), pattern) for pattern in patterns)
            if not (wanted and member.isfile()) or ".." in parts:
                continue
            target = folder.joinpath(*parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(archive.extractfile(member), file)  # type: ignore[arg-type]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
