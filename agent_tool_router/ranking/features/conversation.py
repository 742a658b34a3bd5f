"""Features of what came before: the user's earlier messages, the calls, and the agent's state."""

import math

import numpy as np

from agent_tool_router.encoding.vectors import softmax, unit
from agent_tool_router.index.traits import FINDS, READS
from agent_tool_router.model.network import RELATIONS
from agent_tool_router.ranking.candidates import RECENT_CALLS
from agent_tool_router.ranking.features.table import SOFTMAX_SCALE, Features
from agent_tool_router.ranking.text_match import TextMatch


def add_conversation(features: Features) -> None:
    stage = features.first_stage
    if stage.request.state is not None:
        features.values["request.is_step"] = 1
        features.values["request.within_turn"] = bool(stage.state.results)
    _add_context(features)
    if stage.request.history:
        _add_history(features)
    for name, text in stage.seen.items():
        _add_state_text(features, name, text)


def _add_context(features: Features) -> None:
    stage, values, scale = features.first_stage, features.values, features.scale
    query = stage.query.vectors[0]
    if stage.situation is not None:
        features.add_score("context.situation", features.like(stage.situation_vector))
        values["request.stands_alone"] = scale(query @ stage.situation_vector)
        values["request.situation_no_tool"] = features.like_no_tool(stage.situation_vector)
    if stage.context is not None:
        features.add_score("context.messages", features.like(stage.context))
        features.add_score("context.last", features.like(stage.last_message))
        features.add_with_gap("context.text", stage.context_lexical[features.numbers])
        values["request.messages"] = math.log1p(len(stage.request.context))
        values["request.continues"] = scale(query @ stage.context)


def _add_history(features: Features) -> None:
    stage, values, vectors = features.first_stage, features.values, features.vectors
    history = stage.request.history
    same_tool = features.numbers[:, None] == history[-RECENT_CALLS:]
    called = same_tool.argmax(axis=0)  # The recent calls are always among the candidates.
    similarity = features.like(vectors[called]).T
    server = features.same_server[:, called]
    name, requires = (
        features.relations[RELATIONS.index(r)][:, called] for r in ("name", "requires")
    )
    links = {"is": same_tool, "like": similarity, "with": server, "name": name, "fed": requires}
    if features.order is not None:
        links["after"] = features.order[:, called]
    for link, strengths in links.items():
        values[f"history.{link}_last"] = strengths[:, -1]
        values[f"history.{link}_any"] = strengths.max(axis=1)
    values["history.server_calls"] = np.log1p(server.sum(axis=1))
    query, done = stage.query.vectors[0], unit(vectors[called[-3:]].sum(axis=0))
    features.add_with_gap("history.rest", vectors @ (query - done * (done @ query)) / stage.span)
    if (chances := features.clause_chances) is not None:
        served = chances[:, called].max(axis=1) / chances.max(axis=1)
        values["history.open_clause"] = (chances * (1 - served[:, None])).max(axis=0)
        latest = chances[:, called[-1]].argmax()
        values["history.next_clause"] = chances[latest + 1 : latest + 3].max(axis=0, initial=0)
    values["request.calls"] = math.log1p(len(called))
    values["request.last_reads"] = features.traits[called[-1], READS]
    values["request.last_finds"] = features.traits[called[-1], FINDS]


def _add_state_text(features: Features, name: str, text: TextMatch) -> None:
    values, at = features.values, features.numbers
    dense = features.like(text.vectors)
    no_tool = features.like_no_tool(text.vectors)
    features.add_score(f"{name}.dense", dense[0])
    features.add_with_gap(f"{name}.clause", dense.max(axis=0))
    asks = np.maximum(dense.max(axis=1) - no_tool, 0)
    values[f"{name}.asks"] = (softmax(dense * SOFTMAX_SCALE) * asks[:, None]).max(axis=0)
    features.add_with_gap(f"{name}.text", text.lexical[at])
    values[f"{name}.name_share"] = features.name_words_in(text.words) / features.name_lengths
    values[f"{name}.no_tool"] = no_tool[0]
    values[f"{name}.words"] = math.log1p(min(len(text.words), 100))
