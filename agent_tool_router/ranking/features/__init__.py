"""The ranker's input: features of each candidate, and relations between candidates.

A saved ranker names its features. Add new ones freely, but never change what a name means.
"""

from agent_tool_router.index.top_k import Numbers
from agent_tool_router.ranking.candidates import Candidates
from agent_tool_router.ranking.features.conversation import add_conversation
from agent_tool_router.ranking.features.hints import add_hints
from agent_tool_router.ranking.features.logs import add_logs
from agent_tool_router.ranking.features.query import add_query
from agent_tool_router.ranking.features.relations import add_relations
from agent_tool_router.ranking.features.table import Features
from agent_tool_router.ranking.features.tools import add_tools
from agent_tool_router.ranking.first_stage import FirstStage

__all__ = ["Features", "features_of"]


def features_of(first_stage: FirstStage, candidates: Candidates, numbers: Numbers) -> Features:
    features = Features(first_stage, numbers)
    add_tools(features)
    add_query(features, candidates.name_similarity)
    add_relations(features)
    add_conversation(features)
    add_logs(features)
    if candidates.hint_match:
        add_hints(features, candidates.hint_match)
    return features
