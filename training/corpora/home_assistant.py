"""Home Assistant's intents, and the sentences with which its contributors test them. Test only."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.tools import Tool
from training.corpora.sources import corpus_folder


def _read(path: Path) -> Any:
    return yaml.safe_load(path.read_bytes())


def intents() -> list[Tool]:
    """Each intent as a tool, with its slots as parameters."""
    described = _read(corpus_folder("home-assistant-intents") / "intents.yaml")
    return [
        Tool(name, intent["description"], {"type": "object", "properties": intent.get("slots", {})})
        for name, intent in described.items()
    ]


def sentences() -> dict[str, list[Case]]:
    """For each language, its distinct sentences. One that tests several intents may be any."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(corpus_folder("home-assistant-intents").glob("tests/*/*/*.yaml")):
        for test in _read(path)["tests"]:
            for sentence in test["sentences"]:
                found[path.parts[-3]][sentence].append(path.parent.name)
    return {
        language: [Case(text, (tuple(dict.fromkeys(names)),)) for text, names in own.items()]
        for language, own in found.items()
    }
