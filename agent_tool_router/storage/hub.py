"""Find a model or an encoder: bundled, in a folder, or on the Hugging Face hub."""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent_tool_router.common.arguments import Location, as_path
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.sentence_encoder import FolderEncoder, HubEncoder
from agent_tool_router.errors import InputError, ModelError, RouterError, import_extra
from agent_tool_router.model.model import Model
from agent_tool_router.storage import is_model, load_base, save_model
from agent_tool_router.storage.folder import (
    CARD,
    LOCK,
    MANIFEST,
    bundled_folder,
    is_stored_file,
    read_manifest,
)

BUNDLED_NAME = "baseline-v1-desc-hybrid"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def model_folder(name: Location | None, revision: str | None, local_files_only: bool) -> Path:
    if name is None or name == BUNDLED_NAME:
        folder = bundled_folder()
    elif _is_hub_id(name):
        return _download_model(str(name), revision, local_files_only)
    else:
        folder = as_path(name, "name_or_path")
    if revision is not None:
        raise InputError(f"revision applies to a hub id, and {name or BUNDLED_NAME!r} is not one")
    return folder


def base_model(encoder: Location | None) -> Model:
    """A model with no tools: the pretrained ranker, with the bundled encoder or the one named."""
    if encoder is None:
        return _bundled_base()
    if (
        isinstance(encoder, str)
        and re.fullmatch(r"\w[\w.-]*", encoder)
        and not os.path.exists(encoder)
    ):
        encoder = f"sentence-transformers/{encoder}"
    if _is_hub_id(encoder):
        import_extra("sentence_transformers", "encoder")
        return _with_hub_encoder(str(encoder), _download(str(encoder), "config.json").parent.name)
    folder = as_path(encoder, "encoder")
    if not os.path.isdir(folder):
        raise ModelError(f"encoder: there is no folder {folder}")
    return load_base(folder) if is_model(folder) else _with_encoder(FolderEncoder.read(folder))


def upload(model: Model, repo_id: str, private: bool, token: str | None) -> str:
    from huggingface_hub import HfApi

    with tempfile.TemporaryDirectory() as folder, _hub_errors(f"cannot push to {repo_id!r}"):
        save_model(model, Path(folder))
        api = HfApi(token=token)
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        existing = api.model_info(repo_id)
        files = {file.rfilename for file in existing.siblings or ()} - {".gitattributes", CARD}
        if private and not existing.private:
            raise ModelError(f"{repo_id!r} is public; pass private=False to publish the router")
        if files and MANIFEST not in files:
            raise ModelError(f"{repo_id!r} is not empty, and does not hold a router")
        commit = api.upload_folder(
            repo_id=repo_id,
            folder_path=folder,
            commit_message="Upload the router",
            ignore_patterns=LOCK,
            delete_patterns=[name for name in files if is_stored_file(name)],
        )
    return str(commit.oid)


@functools.cache
def _bundled_base() -> Model:
    return load_base(bundled_folder())


@functools.lru_cache(2)
def _with_hub_encoder(name: str, commit: str) -> Model:
    return _with_encoder(HubEncoder(name, commit))


def _with_encoder(encoder: Encoder) -> Model:
    base = _bundled_base()
    sources = tuple(source for source in base.sources if source["part"] == "ranker")
    return Model.without_tools(
        encoder, encoder.calibrate(), base.ranker, sources, hint_ranker=base.hint_ranker
    )


def _is_hub_id(name: object) -> bool:
    """Whether `name` has the form `org/name`. If `org` exists locally, it counts as a path."""
    return (
        isinstance(name, str)
        and bool(_HUB_ID.fullmatch(name))
        and not os.path.exists(os.path.dirname(name))
    )


def _download_model(repo_id: str, revision: str | None, local_files_only: bool) -> Path:
    options = {"revision": revision, "local_files_only": local_files_only}
    folder = _download(repo_id, MANIFEST, **options).parent
    # The snapshot folder is named after its commit. Fetch every file at that same commit.
    for name in sorted(read_manifest(folder).stored_names):
        _download(repo_id, name, **options | {"revision": folder.name})
    return folder


def _download(repo_id: str, name: str, **options: Any) -> Path:
    from huggingface_hub import hf_hub_download

    with _hub_errors(
        f"{repo_id!r} is not a folder here, and its {name} cannot be had from the hub"
    ):
        return Path(hf_hub_download(repo_id, name, **options))


@contextlib.contextmanager
def _hub_errors(what: str) -> Iterator[None]:
    try:
        yield
    except RouterError:
        raise
    except Exception as error:  # The client raises its own errors and those of its transport.
        raise ModelError(f"{what}: {' '.join(str(error).split())}") from error
