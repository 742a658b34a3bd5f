"""The features that a new ranker is trained on, as `ranking/features.py` names them."""

# Saved rankers refer to features by these names, so an existing name must not change.
_BY_SIGNAL = {
    "encoder": """query query_gap query_chance query_server near_leader near_likely rest rest_gap
        clause clause_gap clause_lead clause_chance clause_votes first_clause last_clause
        informed_chance informed_votes informed_server""",
    "lexical": """spelling spelling_gap text text_gap matched overlap chance clause clause_lead
        clause_spelling namesakes namesakes_gap covered covered_lead phrases phrases_lead""",
    "context": """situation situation_gap situation_chance situation_server messages messages_gap
        messages_chance messages_server last last_gap last_chance last_server text text_gap""",
    "history": "like_last like_any with_last with_any is_last is_any namesake rest rest_gap",
    "usage": "known count dense dense_gap text",
    "tool": "length excess has_server siblings reads finds described",
    "request": """with_leader leader_reads sureness agreement no_tool words tools tuned
        clauses messages continues stands_alone calls last_reads last_finds familiar covered""",
}
FEATURES = tuple(
    f"{signal}.{name}" for signal, names in _BY_SIGNAL.items() for name in names.split()
)
