"""Result files, each of which says what produced it."""

import datetime
import hashlib
import json
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from agent_tool_router.storage.folder import MANIFEST, bundled_folder

RESULTS = Path(__file__).parent / "results"
_LIBRARIES = {"numpy", "onnxruntime", "scikit-learn", "sentence-transformers", "torch", "bm25s"}


def model_checksum() -> str:
    return hashlib.sha256((bundled_folder() / MANIFEST).read_bytes()).hexdigest()[:12]


def save_result(name: str, results: dict[str, Any], *options: str) -> None:
    versions = {d.name: d.version for d in metadata.distributions() if d.name in _LIBRARIES}
    produced_by = {
        "command": " ".join([f"python -m benchmarks.{name}", *options]),
        "date": datetime.date.today().isoformat(),
        "model": model_checksum(),
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "versions": {"python": platform.python_version(), **dict(sorted(versions.items()))},
    }
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}"))
    RESULTS.mkdir(exist_ok=True)
    text = json.dumps({"produced_by": produced_by, **rounded}, indent=1)
    (RESULTS / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def load_result(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_bytes())
