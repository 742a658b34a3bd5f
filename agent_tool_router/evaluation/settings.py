"""Replay conversations under several settings of the selector."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agent_tool_router.conversations import Conversation
from agent_tool_router.evaluation.replay import Replay, Replayer, without_search_tool
from agent_tool_router.evaluation.savings import Savings, summarise_replays
from agent_tool_router.ranking.matches import Ranking
from agent_tool_router.router import Router, Texts
from agent_tool_router.selector import Selector

Progress = Callable[[str, int, int], None]

# A higher limit would have the selector rank more tools, so it could not share the rankings.
_LIMITS, _LIMITS_TRIED = (4, 8, 16, 32), 3


@dataclass(frozen=True, slots=True)
class Setting:
    max_tools: int | None = None
    deferred: bool = False

    @property
    def name(self) -> str:
        if self.max_tools:
            return f"max_tools={self.max_tools}"
        return "deferred loading" if self.deferred else "default"


DEFAULT, DEFERRED = Setting(), Setting(deferred=True)


@dataclass(frozen=True, slots=True)
class Comparison:
    savings: Mapping[Setting, Savings]
    tools: int
    runs_without_results: int = 0
    described: bool = True
    """Whether any tool has a description."""
    own_router: bool = False
    """Whether the selector must be given the router, because it is not the pretrained one."""

    @property
    def runs(self) -> int:
        return self.savings[DEFAULT].runs


def settings_for(tools: int) -> list[Setting]:
    """A limit is worth a try if it leaves out at least half of the catalog."""
    limits = [limit for limit in _LIMITS if 2 * limit <= tools][-_LIMITS_TRIED:]
    return [DEFAULT, DEFERRED, *map(Setting, limits)]


def compare_settings(
    router: Router,
    runs: Sequence[Conversation],
    *,
    own_router: bool = False,
    progress: Progress = lambda stage, done, total: None,
) -> Comparison | None:
    """None if no run calls a tool of the catalog."""
    tools = without_search_tool(router.tools)
    names = {tool.name for tool in tools}
    if not any(call.name in names and not call.built_in for run in runs for call in run.calls):
        return None
    shared = _SharedRankings(router.for_tools(tools))
    replayers = {
        setting: Replayer(Selector(shared, max_tools=setting.max_tools), tools, setting.deferred)
        for setting in settings_for(len(tools))
    }
    replays: dict[Setting, list[Replay]] = {setting: [] for setting in replayers}
    progress("Replaying", 0, len(runs))
    for done, run in enumerate(runs, 1):
        for setting, replayer in replayers.items():
            replays[setting].append(replayer.replay(run))
        shared.rankings.clear()
        progress("Replaying", done, len(runs))
    return Comparison(
        {setting: summarise_replays(own) for setting, own in replays.items()},
        len(tools),
        runs_without_results=sum(not any(call.result for call in run.calls) for run in runs),
        described=any(tool.description for tool in tools),
        own_router=own_router,
    )


class _SharedRankings(Router):
    """A router for the selectors of one catalog, which ranks each step once for them all."""

    def __init__(self, router: Router) -> None:
        super().__init__(router._model)
        self.rankings: dict[Hashable, Ranking] = {}

    def for_tools(self, tools: Any) -> Router:
        return self

    def rank(self, query: str, k: int = 3, history: Texts = None, **options: Any) -> Ranking:
        key = query, k, repr((history, options))
        if key not in self.rankings:
            self.rankings[key] = super().rank(query, k, history, **options)
        return self.rankings[key]
