"""Cut requests and tools into the words and passages that the signals score."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice

from agent_tool_router.ranking.parameters import parameter_names
from agent_tool_router.tools import Tool

NO_TOOL_TEXT = "no tool: just talk, explain or give an opinion"
"""Encoded like a tool; requests that need none are trained to lie near it."""

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar, Khmer
    "\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"  # kana, Han, Hangul
)
# `\w` leaves out the vowel marks of Indic scripts.
_RUN = re.compile(rf"[{UNSPACED}]+|\d+|(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+")
_ASCII_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s(?![A-Za-z])|[A-Z]+(?![a-z])|[0-9]+")
_SENTENCE_END = r"(?<=[.!?;])\s+|[\u3002\uff01\uff1f\uff1b\n]+"
_CONJUNCTION = r"(?i:,? (?:and then|and also|then|after that|afterwards|as well as|and) )"
_LONG_REQUEST_WORDS = 16
_TOKEN = re.compile(rf"[{UNSPACED}]+|[^\s{UNSPACED}]+")
_VALUE = re.compile(r"[\d@/]")
MAX_CLAUSES = 8
_PASSAGE_CHARS = 600
_DESCRIPTION_WORDS, _PARAMETER_NAMES = 48, 6


def words(text: str) -> list[str]:
    """Lower-case words, with camelCase, snake_case and digits split apart."""
    if text.isascii():  # The same words, several times as fast.
        return " ".join(_ASCII_WORD.findall(text)).lower().split()
    found = []
    # In slices, because a long run of combining marks takes quadratic time to normalise.
    slices = (unicodedata.normalize("NFKC", text[at : at + 500]) for at in range(0, len(text), 500))
    for run in _RUN.findall("".join(slices)):
        if run[1:].islower() or run == run.lower() or run.isupper():
            found.append(run.casefold())
        else:
            found.extend(_split_camel_case(run))
    return found


def plain_words(text: str) -> list[str]:
    """The words that are learned from logs: none of an id, a number, an address or a path."""
    return words(" ".join(token for token in _TOKEN.findall(text) if not _VALUE.search(token)))


def _split_camel_case(run: str) -> list[str]:
    starts = [0]
    for at in range(1, len(run)):
        ends_acronym = run[at + 1 : at + 2].islower() and run[at + 1 : at + 3] != "s"
        if run[at].isupper() and (run[at - 1].islower() or ends_acronym):
            starts.append(at)
    return [run[a:b].casefold() for a, b in zip(starts, [*starts[1:], None], strict=True)]


def is_mostly_non_latin(text: str) -> bool:
    """Whether most of a text is in a script that the bundled encoder has hardly seen."""
    letters = "" if text.isascii() else list(filter(str.isalpha, text[:400]))
    return 2 * sum(letter > "\u024f" for letter in letters) > len(letters)


def name_text(name: str) -> str:
    """A name as a phrase."""
    return " ".join(words(name))


def tool_text(tool: Tool) -> str:
    """What the encoder reads of a tool. The lexical signal reads all of it."""
    text = name_text(tool.bare_name)
    if tool.server and (server := name_text(tool.server)) not in text:
        text += f" ({server})"
    if description := " ".join(tool.description.split()[:_DESCRIPTION_WORDS]):
        text += ": " + description[:_PASSAGE_CHARS]
    if parameters := list(islice(parameter_names(tool.parameters), _PARAMETER_NAMES)):
        text += "; " + ", ".join(map(name_text, parameters))
    return text


def passage(text: str, chars: int = _PASSAGE_CHARS) -> str:
    """A long message cut to its start and its end, which is where people put the ask."""
    text = " ".join(text.split())
    return text if len(text) <= chars else f"{text[: chars // 2]} ... {text[-chars // 2 :]}"


def clauses(query: str) -> list[str]:
    """The parts of a request that may each need a tool; none if it is all one part."""
    breaks = [_SENTENCE_END, _CONJUNCTION]
    if len(query.split()) >= _LONG_REQUEST_WORDS:
        breaks.append(", ")
    # Too many parts are cut again at fewer kinds of break.
    while len(parts := _cut(query, "|".join(breaks))) > MAX_CLAUSES and len(breaks) > 1:
        breaks.pop()
    if len(parts) > MAX_CLAUSES:
        # The first and last sentences stay whole; what lies between shares the other places.
        middle, size = parts[1:-1], -(-(len(parts) - 2) // (MAX_CLAUSES - 2))
        joined = [" ".join(middle[at : at + size]) for at in range(0, len(middle), size)]
        parts = [parts[0], *joined, parts[-1]]
    return parts if len(parts) > 1 else []


def _cut(text: str, breaks: str) -> list[str]:
    """Split at `breaks`, and join a scrap such as "please" or "Paris" to its neighbour."""
    parts: list[str] = []
    scrap: list[str] = []
    for piece in filter(None, map(str.strip, re.split(breaks, text))):
        if len(piece.split()) >= 2 or (len(piece) > 5 and re.match(f"[{UNSPACED}]", piece)):
            parts.append(" ".join([*scrap, piece]))
            scrap = []
        elif parts:
            parts[-1] += " " + piece
        else:
            scrap.append(piece)
    return parts


def situation_text(query: str, context: Sequence[str], last_tool: Tool | None) -> str:
    """The request with what led up to it, newest first, for the encoder to read as one."""
    parts = [passage(query, 240)]
    if last_tool is not None:
        parts.append(f"after {name_text(last_tool.bare_name)}")
    parts += [passage(message, 140) for message in reversed(context[-4:])]
    return " | ".join(parts)
