"""Add a draft of runs to the corpus: `python -m training.corpora.drafts CATALOG FILE`.

`training/runs/WRITING.md` gives the format of a draft.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from agent_tool_router.errors import InputError
from agent_tool_router.tools import Tool
from training.corpora.runs import FOLDER, catalogs

Row = dict[str, Any]


def read_draft(text: str, tools: Sequence[Tool]) -> tuple[list[Row], list[Row]]:
    """The draft's runs and searches. A tool is `server.tool`, or a bare name that is unique."""
    uses = Counter(tool.bare_name for tool in tools)
    names = {f"{tool.server}.{tool.bare_name}": tool.name for tool in tools}
    names |= {tool.bare_name: tool.name for tool in tools if uses[tool.bare_name] == 1}
    runs, searches = [], []
    for block in re.split(r"\n\s*\n", text):
        lines = [line.strip().replace("\\n", "\n") for line in block.strip().splitlines()]
        for query, _, wanted in (line[1:].rpartition("=>") for line in lines if line[0] == "?"):
            searches.append({"query": query.strip(), "gold": _named(wanted.split(","), names)})
        if lines := [line for line in lines if line[0] != "?"]:
            runs.append(_run(lines, names))
    return runs, searches


def _run(lines: list[str], names: Mapping[str, str]) -> Row:
    run: Row = {"system": lines.pop(0)[2:].strip()} if lines[0].startswith("S:") else {}
    if len(lines) < 2 or not lines[0].startswith("U:"):
        raise InputError(f"a run needs a message of the user and a step: {lines!r:.80}")
    steps, step = [], Row()
    for line in lines[1:]:
        if line.startswith("U:"):
            step = {"user": line[2:].strip()}
        else:
            steps.append(step | _step(line, names))
            step = {}
    return run | {
        "task": lines[0][2:].strip(),
        "steps": steps + [step | {"calls": []}] * bool(step),
    }


def _step(line: str, names: Mapping[str, str]) -> Row:
    if line == "!":
        return {"calls": [], "absent": True}
    if line.startswith("A:"):
        return {"say": line[2:].strip(), "calls": []}
    if not line.startswith(">") or line.count("|") < 2:
        raise InputError(f"cannot read the line {line!r:.80}")
    say, listed, saw = (part.strip() for part in line[1:].split("|", 2))
    calls = listed.split(",")
    implied = _named([call for call in calls if "*" in call], names)
    step = {"say": say, "calls": _named(calls, names), "saw": saw, "implied": implied}
    return {key: value for key, value in step.items() if value}


def _named(written: Sequence[str], names: Mapping[str, str]) -> list[str]:
    try:
        return list(dict.fromkeys(names[name.strip(" *")] for name in written))
    except KeyError as error:
        raise InputError(f"the catalog has no single tool named {error}") from None


def main(name: str, draft: str) -> None:
    part = name.partition("-")[0]
    known = {catalog.name: catalog for catalog in catalogs(part)}
    if name not in known:
        raise InputError(f"catalogs.json has no catalog {name!r}")
    found = read_draft(Path(draft).read_text("utf-8-sig"), known[name].tools)
    for file, rows in zip((part, "searches"), found, strict=True):
        with (FOLDER / f"{file}.jsonl").open("a", encoding="utf-8") as out:
            for row in rows:
                text = json.dumps(
                    {"catalog": name} | row, ensure_ascii=False, separators=(",", ":")
                )
                print(text, file=out)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
