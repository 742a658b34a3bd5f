"""Hints for some catalogs of the runs, which `training/hints/README.md` describes."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path

from agent_tool_router.hints import Hints, read_hints
from training.corpora.runs import Catalog, catalogs

FOLDER = Path(__file__).parent.parent / "hints"


@dataclass(frozen=True)
class Taught:
    catalog: Catalog
    hints: Hints


@functools.cache
def taught(part: str) -> list[Taught]:
    """The catalogs of `ranker` or `dev` that have hints. Each REST API is a catalog of its own."""
    by_name = {catalog.name: catalog for catalog in catalogs(part)}
    found = []
    for file in sorted(FOLDER.glob(f"{part}-*.json")):
        name, _, api = file.stem.partition(".")
        catalog = by_name[name].of_api(api) if api else by_name[name]
        found.append(Taught(dataclasses.replace(catalog, name=file.stem), read_hints(file)))
    return found
