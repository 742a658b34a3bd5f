"""Learn how much each term of a request says about the tool."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from agent_tool_router.model.ranker import TermWeights
from agent_tool_router.text.terms import tool_terms, word_terms
from agent_tool_router.text.words import words
from training.material import Material

_TYPICAL_LIFT, _SMOOTHING, _FEWEST_USES = 0.35, 8.0, 6


def learn_term_weights(materials: Sequence[Material]) -> TermWeights:
    """Weigh a query term by its lift: how much more often than chance the gold tool has it."""
    uses: Counter[int] = Counter()
    lifts: dict[int, float] = {}
    for material in materials:
        texts = {tool.name: set(tool_terms(tool)) for tool in material.tools}
        frequencies = Counter(term for terms in texts.values() for term in terms)
        for case in (case for case in material.cases if case.gold and not case.context):
            needed = [texts[need[0]] for need in case.gold]
            for term in word_terms(words(case.query)).keys() & frequencies.keys():
                chance = 1 - (1 - frequencies[term] / len(texts)) ** len(needed)
                uses[term] += 1
                lifts[term] = lifts.get(term, 0) + any(term in text for text in needed) - chance
    terms = sorted(term for term, count in uses.items() if count >= _FEWEST_USES)
    lift = np.array(
        [(lifts[t] + _SMOOTHING * _TYPICAL_LIFT) / (uses[t] + _SMOOTHING) for t in terms]
    )
    weights = (lift.clip(0.01) / _TYPICAL_LIFT) ** 0.6
    return TermWeights(np.array(terms, np.uint32), weights.astype(np.float32))
