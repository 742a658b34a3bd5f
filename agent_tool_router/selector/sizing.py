"""How many tools a turn calls for, and whether to offer the whole catalog instead."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from agent_tool_router.selector.costs import READ, REWRITE, WRITE
from agent_tool_router.text.words import word_count

FEWEST_TOOLS, MOST_TOOLS = 3, 64
NO_SEARCH_FACTOR = 1.5
"""How many times more tools are offered if the model cannot search for one that is missing."""

PLAIN_WORDS, LENGTH_POWER, SHORTEST, LONGEST = 11, 2.2, 0.7, 5.0
GROWTH_TOKENS = 4000
"""How far the conversation is expected to grow before a miss, for each unit of a task's length."""

FEW_TOOLS, FEW_TOKENS = 10, 2500
"""A catalog within either of these is not worth ranking."""

LONGEST_LIST = 128
"""OpenAI's Chat API refuses more tools."""


@dataclass(frozen=True, slots=True)
class Limits:
    """The caller's hard limits on the picks."""

    max_tools: int | None = None
    token_budget: int | None = None

    def allow(self, count: int, tokens: int) -> bool:
        return count <= (self.max_tools or count) and tokens <= (self.token_budget or tokens)

    def pack(self, positions: Iterable[int], tokens: Mapping[int, int]) -> list[int]:
        """Take tools in order while they fit the limits, skipping any that is too large."""
        packed: list[int] = []
        spent = 0
        for position in dict.fromkeys(positions):
            if self.allow(len(packed) + 1, spent + tokens[position]):
                packed.append(position)
                spent += tokens[position]
        return packed


def task_length(query: str) -> float:
    """About 1 for a plain request, and up to `LONGEST` for a task of many steps."""
    length: float = (word_count(query[:1000]) / PLAIN_WORDS) ** LENGTH_POWER
    return min(max(length, SHORTEST), LONGEST)


def list_size(chances: Collection[float], length: float, searchable: bool) -> int:
    """The perplexity of the chances, which is how many tools are plausible, times the length."""
    total = sum(chances)
    entropy = -sum(chance / total * math.log(chance / total) for chance in chances if chance > 0)
    size = min(FEWEST_TOOLS + math.exp(entropy) * length, MOST_TOOLS)
    return round(size * (1 if searchable else NO_SEARCH_FACTOR))


def selection_pays(picked: int, catalog: int, prompt: int, length: float, searchable: bool) -> bool:
    """Whether the tokens saved over a turn cover the misses that it may well have.

    `picked`, `catalog` and `prompt` are the tokens of the picks, of all tools and of the messages.
    """
    steps, misses = 1 + 2 * length, max(1, (1 + length) / 2) * (1 if searchable else 2)
    saved = (catalog - picked) * (WRITE + READ * steps)
    return saved > misses * REWRITE * (picked + prompt + GROWTH_TOKENS * max(length, 1))
