"""A few numbers for each tool, which say what its name is about and which ids it requires.

With them, `search_customers` can be seen to supply the `customer_id` of `update_customer`.
"""

from collections.abc import Iterable, Mapping
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.text.terms import word_terms
from agent_tool_router.text.words import words
from agent_tool_router.tools import Tool

Signatures = NDArray[np.uint16]
NAME, REQUIRED_IDS, REQUIRED_COUNT, VERB = slice(0, 6), slice(6, 9), 9, 10
"""The columns of a signature. The first two hold keys of words, padded with 0."""

VERBS = {
    "gets": "get read fetch show view describe retrieve one",
    "lists": "list search find lookup query all",
    "creates": "create add new insert post start open",
    "changes": "update edit modify patch set put",
    "deletes": "delete remove cancel clear",
}
"""`VERB` is 1 for the first of these kinds, and so on. It is 0 for any other verb."""

KEYS = 1 << 16
_WIDTH = 11
_KINDS = {verb: kind for kind, verbs in enumerate(VERBS.values(), 1) for verb in verbs.split()}
_FILLER = frozenset(("a", "an", "the", "by", "for", "of", "to", "in", "on", "api", "tool", "v"))
_ID_WORDS = frozenset(("id", "ids", "sid", "uid", "uuid", "gid", "key", "arn", "slug", "number"))


def keys_of(text_words: Iterable[str]) -> list[int]:
    """A short hash of each distinct stem. It is never 0."""
    return [term % (KEYS - 1) + 1 for term in word_terms(list(text_words), pairs=False)]


def verb_kind(text_words: Iterable[str]) -> int:
    """The kind of the first of `VERBS` among these words, or 0."""
    return next((_KINDS[word] for word in text_words if word in _KINDS), 0)


def signatures_of(tools: Iterable[Tool]) -> Signatures:
    return np.array([_signature(tool) for tool in tools], np.uint16).reshape(-1, _WIDTH)


def _signature(tool: Tool) -> list[int]:
    name = [word for word in words(tool.bare_name) if word not in _FILLER and not word.isdecimal()]
    nouns = [word for word in name if word not in _KINDS and word not in _ID_WORDS]
    required = _required(tool)
    ids = keys_of(word for said in required for word in _owner(said, nouns))
    return [
        *_fitted(keys_of(name), NAME),
        *_fitted(ids, REQUIRED_IDS),
        len(required),
        verb_kind(name),
    ]


def _owner(parameter: list[str], nouns: list[str]) -> list[str]:
    """Whose id a parameter is, if it is one: "issue" for `issue_id` and for `issueIdOrKey`."""
    said = list(takewhile(lambda word: word != "or", parameter)) or parameter
    # A parameter that is just called `id` belongs to what the tool's name is about.
    return (said[:-1] or nouns)[-1:] if said[-1] in _ID_WORDS else []


def _required(tool: Tool) -> list[list[str]]:
    """The words of each required parameter. An informal schema lists only what it requires."""
    schema = tool.parameters
    names = schema.get("required", () if "type" in schema else schema.get("properties"))
    listed = list(names)[:32] if isinstance(names, list | tuple | Mapping) else ()
    return [said for name in listed if (said := words(str(name)))]


def _fitted(keys: list[int], columns: slice) -> list[int]:
    size = columns.stop - columns.start
    return (keys[-size:] + [0] * size)[:size]
