"""Explain a score as shares of the signals, which are groups of the ranker's features."""

from collections.abc import Sequence

import numpy as np

from agent_tool_router.ranking.scoring import Scored, Scoring

SIGNALS = (
    *("encoder", "lexical", "context", "history", "assistant", "results", "system"),
    *("usage", "transitions", "next_tool", "hints"),
)


def signal_shares(scoring: Scoring, top: Sequence[Scored]) -> list[dict[str, float]]:
    """A signal's part is how far the tool's logit falls when that signal's features are muted."""
    ranker, matrix, stage = scoring.ranker, scoring.matrix, scoring.first_stage
    # A muted feature takes the value that the worst candidate has, or an average one if less.
    logits = scoring.unhinted_logits
    weakest = np.minimum(matrix[logits.argmin()], ranker.typical)
    varies = np.ptp(matrix, axis=0) > 0
    falls = np.zeros((len(SIGNALS), len(matrix)))
    for row, signal in enumerate(SIGNALS):
        if (muted := ranker.columns_of(signal) & varies).any():
            falls[row] = logits - scoring.logits_of(np.where(muted, weakest, matrix))
    falls[SIGNALS.index("hints")] = scoring.logits - logits
    by_number = dict(zip(scoring.numbers.tolist(), falls.T, strict=True))
    explained = []
    for item in top:
        if (parts := by_number.get(item.number)) is None:
            parts = np.zeros(len(SIGNALS))
            parts[:2] = (
                stage.query.dense[item.number],
                stage.span * stage.query.lexical[item.number],
            )
        parts = parts.clip(0)
        parts[0] += 1e-9
        shares = dict(
            zip(SIGNALS, (parts / parts.sum() * (1 - item.prior_share)).tolist(), strict=True)
        )
        shares["transitions"] += item.prior_share
        explained.append(shares)
    return explained
