"""Store a tree of dataclasses as two files: safetensors for its arrays, JSON for the rest.

Fields are saved by name, so renaming a field of a saved dataclass changes the format.
"""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from agent_tool_router.storage.folder import Manifest


def pack(name: str, tree: Mapping[str, Any]) -> dict[str, bytes]:
    arrays: dict[str, Any] = {}

    def without_arrays(node: Any, path: str) -> Any:
        if dataclasses.is_dataclass(node):
            node = {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
        if isinstance(node, np.ndarray):
            arrays[path[1:]] = np.ascontiguousarray(node)
            return None
        if isinstance(node, Mapping):
            return {key: without_arrays(value, f"{path}/{key}") for key, value in node.items()}
        return node

    text = json.dumps(without_arrays(tree, ""), separators=(",", ":"))
    return {f"{name}.json": text.encode(), f"{name}.safetensors": safetensors.numpy.save(arrays)}


def unpack(name: str, manifest: Manifest) -> Any:
    """Read a tree that `pack` wrote. Dataclasses come back as dicts."""
    tree = json.loads(manifest.read(f"{name}.json"))
    for path, array in safetensors.numpy.load(manifest.read(f"{name}.safetensors")).items():
        *parents, key = path.split("/")
        node = tree
        for parent in parents:
            node = node[parent]
        node[key] = array
    return tree
