"""The training data of the encoder and of the ranker.

They share no request, since the ranker must learn from the encoder's scores on unseen requests.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from agent_tool_router.evaluation.cases import Case, position, request_cases
from agent_tool_router.tools import Tool
from training.corpora import bfcl, single_turn
from training.corpora.apis import apis
from training.corpora.corpus import Corpus
from training.corpora.hints import Taught, taught
from training.corpora.requests import pooled_tools, requests
from training.corpora.runs import Catalog, catalogs, pastes

# Name, loader, and how many requests go to the encoder and to the ranker. Public requests copy
# their tools' words, so they are capped to keep them from outweighing more realistic ones.
_PUBLIC: tuple[tuple[str, Callable[[], Corpus], int, int], ...] = (
    ("seal-tools", single_turn.seal_tools, 450, 700),
    ("bfcl", bfcl.bfcl, 250, 380),
    ("toole", single_turn.toole, 800, 900),
    ("ultratool", single_turn.ultratool, 350, 600),
    ("bfcl multi-turn", bfcl.bfcl_multi_turn, 0, 500),
)


@dataclasses.dataclass(frozen=True)
class Material:
    source: str
    tools: Sequence[Tool]
    cases: Sequence[Case]


@dataclasses.dataclass(frozen=True)
class Data:
    materials: Sequence[Material]
    catalogs: Sequence[Catalog] = ()
    pastes: Sequence[str] = ()
    taught: Sequence[Taught] = ()

    @property
    def tools(self) -> list[Tool]:
        return [
            *(tool for material in self.materials for tool in material.tools),
            *(tool for catalog in self.catalogs for tool in catalog.tools),
        ]

    def sources(self, part: str) -> list[dict[str, Any]]:
        counts = {material.source: len(material.cases) for material in self.materials}
        counts["runs"] = len({turn.trace.task for c in self.catalogs for turn in c.turns})
        return [{"name": name, "part": part, "count": count} for name, count in counts.items()]


def encoder_data() -> Data:
    return Data(_encoder_material(), catalogs("train"), pastes()[::2])


def ranker_data() -> Data:
    return Data(_ranker_material(), catalogs("ranker"), pastes()[1::2], taught("ranker"))


def _shuffled(corpus: Corpus) -> list[Case]:
    return sorted(request_cases(corpus.train), key=lambda case: position(f"material {case.task}"))


def _encoder_material() -> list[Material]:
    own = Material("requests", pooled_tools(requests("train")), requests("train"))
    return [own, Material("made-up APIs", *apis("train"))] + [
        Material(name, load().tools, _shuffled(load())[:count])
        for name, load, count, _ in _PUBLIC
        if count
    ]


def _ranker_material() -> list[Material]:
    own = Material("requests", pooled_tools(requests("ranker")), requests("ranker"))
    tools, cases = apis("ranker")
    trained = {case.query.casefold() for case in apis("train")[1]}
    new = [case for case in cases if case.context or case.query.casefold() not in trained]
    return [own, Material("made-up APIs", tools, new)] + [
        Material(name, load().tools, _shuffled(load())[start : start + count])
        for name, load, start, count in _PUBLIC
    ]
