"""The training data of the encoder and of the ranker.

They share no request, since the ranker must learn from the encoder's scores on unseen requests.
"""

import dataclasses
from collections.abc import Callable, Sequence

from agent_tool_router.evaluation.cases import Case, position, request_cases
from agent_tool_router.tools import Tool
from training.corpora import bfcl, single_turn
from training.corpora.apis import apis
from training.corpora.corpus import Corpus
from training.corpora.requests import pooled_tools, requests

# Name, loader, and how many requests go to the encoder and to the ranker. Public requests copy
# their tools' words, so they are capped to keep them from outweighing more realistic ones.
_PUBLIC: tuple[tuple[str, Callable[[], Corpus], int, int], ...] = (
    ("seal-tools", single_turn.seal_tools, 450, 700),
    ("bfcl", bfcl.bfcl, 250, 380),
    ("toole", single_turn.toole, 800, 400),
    ("ultratool", single_turn.ultratool, 350, 300),
    ("bfcl multi-turn", bfcl.bfcl_multi_turn, 0, 500),
)


@dataclasses.dataclass(frozen=True)
class Material:
    source: str
    tools: Sequence[Tool]
    cases: Sequence[Case]


def _shuffled(corpus: Corpus) -> list[Case]:
    return sorted(request_cases(corpus.train), key=lambda case: position(f"material {case.task}"))


def encoder_material() -> list[Material]:
    own = Material("requests", pooled_tools(requests("train")), requests("train"))
    return [own, Material("made-up APIs", *apis("train"))] + [
        Material(name, load().tools, _shuffled(load())[:count])
        for name, load, count, _ in _PUBLIC
        if count
    ]


def ranker_material() -> list[Material]:
    own = Material("requests", pooled_tools(requests("ranker")), requests("ranker"))
    tools, cases = apis("ranker")
    trained = {case.query.casefold() for case in apis("train")[1]}
    new = [case for case in cases if case.context or case.query.casefold() not in trained]
    return [own, Material("made-up APIs", tools, new)] + [
        Material(name, load().tools, _shuffled(load())[start : start + count])
        for name, load, start, count in _PUBLIC
    ]
