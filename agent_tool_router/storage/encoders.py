"""Save and load a model's encoder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.multilingual import MultilingualEncoder
from agent_tool_router.encoding.onnx_encoder import OnnxEncoder, onnx_encoder
from agent_tool_router.encoding.sentence_encoder import FolderEncoder, HubEncoder
from agent_tool_router.errors import ModelError
from agent_tool_router.storage.folder import Manifest, bundled_folder, read_manifest

_MAIN, _OTHER, _DETECTOR = "encoder/", "multilingual/", "detector.safetensors"


@dataclass(frozen=True, eq=False)
class _Files(Mapping[str, bytes]):
    """A model's files whose names start with `prefix`. Each is read whenever it is asked for."""

    manifest: Manifest
    prefix: str

    @property
    def checksums(self) -> dict[str, str]:
        return {name: self.manifest.checksums[self.prefix + name] for name in self}

    @property
    def sizes(self) -> dict[str, int]:
        return {name: self.manifest.size(self.prefix + name) for name in self}

    def __getitem__(self, name: str) -> bytes:
        return self.manifest.read(self.prefix + name)

    def __iter__(self) -> Iterator[str]:
        own = (name for name in self.manifest.checksums if name.startswith(self.prefix))
        return (name.removeprefix(self.prefix) for name in own)

    def __len__(self) -> int:
        return len(list(iter(self)))


def encoder_record(encoder: Encoder) -> tuple[dict[str, str], dict[str, bytes]]:
    """The encoder's description, and its files."""
    description = {"identity": encoder.identity}
    if isinstance(encoder, HubEncoder):
        return description | {"kind": "hub", "name": encoder.name, "commit": encoder.commit}, {}
    if isinstance(encoder, MultilingualEncoder):
        files = _prefixed(_MAIN, encoder.english.files) | _prefixed(_OTHER, encoder.other.files)
        return description | {"kind": "multilingual"}, files | {_DETECTOR: encoder.detector.file}
    assert isinstance(encoder, OnnxEncoder | FolderEncoder)
    kind = "onnx" if isinstance(encoder, OnnxEncoder) else "folder"
    return description | {"kind": kind}, _prefixed(_MAIN, encoder.files)


def _prefixed(prefix: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {prefix + name: data for name, data in files.items()}


def read_encoder(
    description: Mapping[str, str], manifest: Manifest, local_files_only: bool
) -> Encoder:
    main = _Files(manifest, _MAIN)
    encoder: Encoder
    if description["kind"] == "hub":
        encoder = HubEncoder(description["name"], description["commit"], local_files_only)
    elif description["kind"] == "folder":
        encoder = FolderEncoder(dict(main))
    else:
        encoder = english = onnx_encoder(dict(main), main.checksums)
        if description["kind"] == "multilingual":
            encoder = MultilingualEncoder(english, _other(manifest), manifest.read(_DETECTOR))
    if encoder.identity != description["identity"]:
        raise ModelError(f"{manifest.folder}: the encoder is not the one that it was saved with")
    return encoder


def _other(manifest: Manifest) -> OnnxEncoder:
    """The bundled one is read when it is first needed, so it costs English text nothing.

    It also stands in for a whole copy of itself. Any other is read now, as its folder may change.
    """
    own, bundled = _Files(manifest, _OTHER), _Files(read_manifest(bundled_folder()), _OTHER)
    is_copy = own.checksums == bundled.checksums and own.sizes == bundled.sizes
    return onnx_encoder(bundled if is_copy else dict(own), own.checksums)
