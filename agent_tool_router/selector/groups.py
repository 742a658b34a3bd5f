"""Say in a few words which servers or groups of tools a catalog has, from the tools' names alone.

Descriptions are left out: they are anyone's text, and would have to be read on every request.
"""

import functools
from collections import Counter, defaultdict

from agent_tool_router.index.signatures import VERBS, keys_of
from agent_tool_router.text.words import words
from agent_tool_router.tools.tokens import text_tokens
from agent_tool_router.tools.tool import SERVER_SEPARATOR

MOST_TOKENS = 250
_MOST_TOPICS, _SERVER_TOPICS, _NAME_WORDS, _WORD_CHARS = 30, 3, 4, 24
_NO_TOPIC = frozenset(
    " ".join((*VERBS.values(), "and for from with the api mcp tool tools info details")).split()
)

Names = tuple[tuple[str | None, str], ...]
"""Each tool's server, if it is given apart, and its name."""


@functools.lru_cache(32)
def describe_groups(names: Names) -> str:
    """Such as "github (issue, pull, repository), slack (channel, message), order, refund"."""
    servers: dict[str, list[set[str]]] = defaultdict(list)
    for server, name in sorted(names, key=str):
        prefix, _, name = name.rpartition(SERVER_SEPARATOR)
        label = _label(server or prefix)
        said = {word for word in words(name) if 2 < len(word) <= _WORD_CHARS and word.isalpha()}
        servers[label].append(said - _NO_TOPIC - set(label.split()))
    loose = _topics(servers.pop("", []), _MOST_TOPICS)
    largest_first = sorted(servers, key=lambda label: -len(servers[label]))
    topics = {label: _topics(servers[label], _SERVER_TOPICS) for label in largest_first}
    for count in range(_SERVER_TOPICS, -1, -1):
        parts = [
            f"{label} ({', '.join(own[:count])})" if own[:count] else label
            for label, own in topics.items()
        ] + loose
        if text_tokens(", ".join(parts)) <= MOST_TOKENS:
            return ", ".join(parts)
    kept = parts[:MOST_TOKENS]
    while text_tokens(text := f"{', '.join(kept)} and {len(parts) - len(kept)} more") > MOST_TOKENS:
        kept.pop()
    return text


def _label(server: str) -> str:
    said = [word for word in words(server) if word not in ("mcp", "server")] or words(server)
    return " ".join(said[:_NAME_WORDS])[: 2 * _WORD_CHARS]


def _topics(names: list[set[str]], count: int) -> list[str]:
    """Words that between them are in most of the names. Each is the commonest in those left."""
    topics: list[str] = []
    while len(topics) < count and (uses := Counter(word for name in names for word in name)):
        topics.append(min(uses, key=lambda word: (-uses[word], -len(word), word)))
        forms = {word for word in uses if keys_of([word]) == keys_of(topics[-1:])}
        names = [name for name in names if name.isdisjoint(forms)]
    return topics
