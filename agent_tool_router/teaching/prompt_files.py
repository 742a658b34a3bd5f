"""Prompts as files, for a coding agent to answer, and its answers read back."""

import json
import re
from pathlib import Path

from agent_tool_router.common.atomic import write_atomically
from agent_tool_router.errors import InputError
from agent_tool_router.hints.reading import text_of
from agent_tool_router.llm.replies import ReplyError
from agent_tool_router.teaching.hints_file import digest
from agent_tool_router.teaching.lesson import Lesson
from agent_tool_router.teaching.prompts import Prompt, prompts_for

_INDEX, _READ = "asked.json", "read"
_HEADER = """\
Your instructions are in instructions-{instructions}.md, in this folder. Several prompts share \
that file, so read it only once. Write the answer yourself, with no script or template, and save \
it in this folder as answer-{key}.json.

"""


class PromptFolder:
    def __init__(self, folder: Path, lesson: Lesson) -> None:
        self._folder, self._lesson = folder, lesson
        self._digests = lesson.file.definitions
        self._asked = _read_index(folder / _INDEX)
        """For each prompt that was ever written, the digest of each tool that it asks about."""

    def read_answers(self) -> list[str]:
        """Add the answers to the hints file. Returns what is wrong with those that are unusable.

        An answer that was read is moved aside, so that it cannot bring back what a person deletes.
        """
        faults = []
        for path in sorted(self._folder.glob("answer*")):
            if (key := path.name.removeprefix("answer-").removesuffix(".json")) not in self._asked:
                faults.append(f"{path}: no prompt asks for an answer of this name")
                continue
            try:
                if names := self._open_tools(key):
                    self._lesson.take(text_of(path.read_bytes()), names)
            except (ReplyError, UnicodeDecodeError) as error:
                faults.append(f"{path}: {error}")
                continue
            (self._folder / _READ).mkdir(exist_ok=True)
            path.replace(self._folder / _READ / path.name)
        return faults

    def write_prompts(self) -> list[Prompt]:
        """Leave a file for each prompt that is still to be answered, and no other."""
        lesson = self._lesson
        prompts = prompts_for(lesson.router, set(lesson.file.pending()), lesson.about)
        files = {}
        for prompt in prompts:
            tools = {tool.name: self._digests[tool.name] for tool in prompt.tools}
            key, instructions = digest(tools), digest(prompt.instructions)
            self._asked[key] = tools
            files[f"instructions-{instructions}.md"] = prompt.instructions
            header = _HEADER.format(instructions=instructions, key=key)
            files[f"prompt-{key}.md"] = header + prompt.request
        if files:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self._folder / _INDEX, json.dumps(self._asked, indent=1).encode())
        for name, text in files.items():
            write_atomically(self._folder / name, f"{text}\n".encode())
        for name in {f"prompt-{key}.md" for key in self._asked} - files.keys():
            (self._folder / name).unlink(missing_ok=True)
        return prompts

    def _open_tools(self, key: str) -> set[str]:
        """Those of a prompt's tools that still lack hints, and have not changed since."""
        pending = self._lesson.file.pending()
        return {name for name in pending if self._asked[key].get(name) == self._digests[name]}


def _read_index(path: Path) -> dict[str, dict[str, str]]:
    if not path.exists():
        return {}
    try:
        asked = json.loads(path.read_bytes())
        if all(re.fullmatch("[0-9a-f]{8}", k) and isinstance(v, dict) for k, v in asked.items()):
            return dict(asked)
    except (ValueError, AttributeError, RecursionError):
        pass
    raise InputError(f"{path} is not the file that `teach` wrote; give --prompts a new folder")
