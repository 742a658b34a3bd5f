"""Sum up the replays of many conversations."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from agent_tool_router.evaluation.metrics import Estimate, estimate
from agent_tool_router.evaluation.replay import Replay


@dataclass(frozen=True, slots=True)
class Savings:
    runs: int
    bill: float
    """The total bill, as a share of that for sending every tool."""
    worst_bill: float
    costlier_runs: float
    """The share of the runs that cost more than with every tool."""
    first_calls_on_offer: Estimate
    runs_with_no_miss: float
    list_changes: float
    """The mean for a run. `tools_offered` and `tokens_saved` are means for a step."""
    tools_offered: float
    tokens_saved: float


def summarise_replays(replays: Sequence[Replay]) -> Savings:
    """At least one of the replays must have a call."""
    bills = [(replay.bill.total, replay.bill_for_all.total) for replay in replays]
    calls = [(float(hit), str(at)) for at, run in enumerate(replays) for hit in run.first_calls]
    offers = [offer for replay in replays for offer in replay.offers]
    return Savings(
        runs=len(replays),
        bill=sum(own for own, _ in bills) / sum(whole for _, whole in bills),
        worst_bill=max(own / whole for own, whole in bills),
        costlier_runs=fmean(own > whole for own, whole in bills),
        first_calls_on_offer=estimate([hit for hit, _ in calls], [run for _, run in calls]),
        runs_with_no_miss=fmean(all(replay.first_calls) for replay in replays),
        list_changes=fmean(replay.bill.changes for replay in replays),
        tools_offered=fmean(count for count, _ in offers),
        tokens_saved=fmean(saved for _, saved in offers),
    )
