"""The public `Router` class: it checks arguments and delegates to the other packages."""

import asyncio
import dataclasses
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from agent_tool_router.common.arguments import (
    Location,
    as_path,
    check_count,
    check_list,
    check_share,
    check_text,
    check_texts,
)
from agent_tool_router.common.limits import MAX_TOOLS
from agent_tool_router.conversations.state import AgentState, read_state
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.errors import InputError, ToolError
from agent_tool_router.hints import Hints, read_hints
from agent_tool_router.hints.names import unknown_name_warnings
from agent_tool_router.model.context import recent
from agent_tool_router.model.encoded_hints import EncodedHints
from agent_tool_router.model.model import Model
from agent_tool_router.ranking.classic import classic_top
from agent_tool_router.ranking.first_stage import signal_scores
from agent_tool_router.ranking.matches import Match, Ranking
from agent_tool_router.ranking.request import Request
from agent_tool_router.ranking.scoring import Scored, Scoring
from agent_tool_router.ranking.signals import signal_shares
from agent_tool_router.ranking.text_match import encoded_ahead
from agent_tool_router.storage import hub, load_model, save_model
from agent_tool_router.tools import Tool, read_tools

Texts = Sequence[str] | None
State = Mapping[str, Any] | AgentState | None
_CLASSIC_ALPHA, _CLASSIC_DEPTH = 0.1, 200
_log = logging.getLogger(__name__)


class Router:
    """Ranks a catalog of tools for a request. It never changes, so threads can share it.

    Make one with `from_pretrained` or `from_tools`.
    """

    __slots__ = ("_model",)

    def __init__(self, model: Model) -> None:
        if not isinstance(model, Model):
            raise InputError("make a router with Router.from_tools or Router.from_pretrained")
        self._model = model

    @classmethod
    def from_pretrained(
        cls,
        name_or_path: Location | None = None,
        *,
        revision: str | None = None,
        local_files_only: bool = False,
    ) -> "Router":
        """Load the bundled model, a saved folder, or a hub repository."""
        folder = hub.model_folder(name_or_path, revision, local_files_only)
        return cls(load_model(folder, local_files_only))

    @classmethod
    def from_tools(cls, tools: Any, *, encoder: Location | None = None) -> "Router":
        """Route your own tools: a list of them, or a mapping of server name to list.

        `encoder` is a sentence-transformers model, by hub name or folder, or a saved router whose
        encoder and ranker are to be used.
        """
        catalog = read_tools(tools)  # First, so that a bad tool is refused before any download.
        base = hub.base_model(encoder)
        return cls(base)._with(tool_index=base.tool_index.for_tools(catalog, base.encoder))

    @property
    def tools(self) -> tuple[Tool, ...]:
        return self._model.tool_index.tools

    @property
    def encoder(self) -> Encoder:
        return self._model.encoder

    @property
    def sources(self) -> list[dict[str, Any]]:
        """The training data. Each source has a `name`, the `part` it trained and a `count`."""
        return [dict(source) for source in self._model.sources]

    @property
    def hints(self) -> dict[str, Any]:
        """A copy of the router's hints, as `with_hints` takes them."""
        return (self._model.hints.hints if self._model.hints else Hints()).to_dict()

    def __repr__(self) -> str:
        return f"<Router of {len(self.tools):,} tools>"

    def __deepcopy__(self, memo: object) -> "Router":
        return self

    def find(self, name: str) -> Tool | None:
        """Look up a tool by its full name, or by a bare name that only one tool has."""
        number = self._model.tool_index.resolve(check_text(name, "name"))
        return None if number is None else self.tools[number]

    def route(
        self,
        query: str,
        k: int = 3,
        history: Texts = None,
        *,
        context: Texts = None,
        state: State = None,
        markov_alpha: float | None = None,
        markov_rerank_n: int | None = None,
    ) -> list[str]:
        """The names of the `k` best tools, best first.

        `history` is the tools called so far and `context` the user's earlier messages, both oldest
        first. `state` may hold the agent's latest text (`assistant`), the latest `results` and the
        `system` prompt. `markov_alpha` or `markov_rerank_n` weighs history by the classic rerank.
        """
        request = self._request(query, history, context, state)
        top, _ = self._score(request, k, markov_alpha, markov_rerank_n)
        return [self.tools[item.number].name for item in top]

    def rank(
        self,
        query: str,
        k: int = 3,
        history: Texts = None,
        *,
        context: Texts = None,
        state: State = None,
        markov_alpha: float | None = None,
        markov_rerank_n: int | None = None,
        signals: bool = True,
    ) -> Ranking:
        """Like `route`, with each tool's score and signals, and whether any tool fits.

        `signals=False` is faster, and leaves each match's signals empty.
        """
        request = self._request(query, history, context, state)
        top, scoring = self._score(request, k, markov_alpha, markov_rerank_n)
        if scoring is None:
            return Ranking()
        shares = signal_shares(scoring, top) if signals else [{} for _ in top]
        matches = (
            Match(self.tools[item.number], item.score, share, scoring.raised.get(item.number))
            for item, share in zip(top, shares, strict=True)
        )
        return Ranking(matches, scoring.confidence())

    def route_batch(
        self,
        queries: Iterable[str],
        k: int = 3,
        histories: Sequence[Texts] | None = None,
        *,
        contexts: Sequence[Texts] | None = None,
        markov_alpha: float | None = None,
        markov_rerank_n: int | None = None,
    ) -> list[list[str]]:
        """`route` for each query. `histories` and `contexts` have one entry per query."""
        texts = [
            check_text(query, f"queries[{position}]")
            for position, query in enumerate(check_list(queries, "queries"))
        ]
        options: dict[str, Any] = {"markov_alpha": markov_alpha, "markov_rerank_n": markov_rerank_n}
        self.route("", k, **options)  # Bad options are refused even if there is no query.
        earlier = (
            _one_per_query(histories, "histories", texts),
            _one_per_query(contexts, "contexts", texts),
        )
        return [
            self.route(query, k, history, context=context, **options)
            for query, history, context in zip(
                encoded_ahead(self._model, texts), *earlier, strict=True
            )
        ]

    async def aroute(
        self, query: str, k: int = 3, history: Texts = None, **options: Any
    ) -> list[str]:
        """`route`, in a worker thread."""
        return await asyncio.to_thread(self.route, query, k, history, **options)

    async def arank(self, query: str, k: int = 3, history: Texts = None, **options: Any) -> Ranking:
        """`rank`, in a worker thread."""
        return await asyncio.to_thread(self.rank, query, k, history, **options)

    async def aroute_batch(
        self, queries: Iterable[str], *args: Any, **options: Any
    ) -> list[list[str]]:
        """`route_batch`, in a worker thread."""
        return await asyncio.to_thread(self.route_batch, queries, *args, **options)

    def signal_scores(self, query: str, signal: Literal["encoder", "lexical"]) -> Vectors:
        """Score all of `tools` by one signal alone, without the ranker. Used as a baseline."""
        return signal_scores(self._model, check_text(query, "query"), signal)

    def fit(
        self, traces: Any, *, progress: Callable[[str, int, int], None] | None = None
    ) -> "Router":
        """A new router that has also learned from these traces, conversations or log files.

        `progress` is called with a stage's name, how much is done, and its size (0 if unknown).
        """
        from agent_tool_router.learning import fit_model  # Lazy: only fitting needs scipy.

        return type(self)(fit_model(self._model, traces, progress))

    def was_fitted_on(self, requests: Sequence[tuple[str, Sequence[str]]]) -> list[bool]:
        """Whether each query, with its context, is in the sample that `fit` keeps of its logs."""
        from agent_tool_router.learning.logged import in_replay

        return in_replay(self._model, requests)

    def for_tools(self, tools: Any) -> "Router":
        """A new router of just these tools, with what this router has learned.

        `tools` is as for `from_tools`. Only tools that are new or changed are encoded.
        """
        index = self._model.tool_index
        return self._with(tool_index=index.for_tools(read_tools(tools), self.encoder))

    def with_tools(self, add: Any = (), remove: Iterable[str | Tool] = ()) -> "Router":
        """A new router with tools added or removed. It keeps what this router has learned.

        An added tool replaces any tool of the same name.
        """
        names = set()
        for entry in check_list(remove, "remove"):
            name = check_text(entry.name if isinstance(entry, Tool) else entry, "each of remove")
            if (tool := self.find(name)) is None:
                raise ToolError(f"remove: there is no single tool named {name!r}")
            names.add(tool.name)
        index, added = self._model.tool_index, read_tools(add)
        if len(index.numbers.keys() - names | {tool.name for tool in added}) > MAX_TOOLS:
            raise ToolError(f"add: a router holds at most {MAX_TOOLS:,} tools")
        return self._with(tool_index=index.edited(added, names, self.encoder))

    def with_hints(self, hints: Mapping[str, Any] | Location, *, warn: bool = True) -> "Router":
        """A new router that ranks with these hints, in place of any that this router has.

        `hints` is a hints file or the mapping that one holds. They never change a tool's
        definition. A name that is no tool's gives a warning, and counts once there is such a tool.
        """
        read, index = read_hints(hints), self._model.tool_index
        router = self._with(
            hints=EncodedHints.of(read, index, self.encoder) if read.names else None
        )
        if warn and index.tools:
            router.check_hints()
        return router

    def check_hints(self) -> None:
        """Warn of each name in the hints that is no tool's, with the nearest names."""
        if hints := self._model.hints:
            unknown = hints.unknown_names(self._model.tool_index)
            for warning in unknown_name_warnings(unknown, self.tools):
                _log.warning("%s", warning)

    def with_encoder(self, encoder: Encoder) -> "Router":
        """A new router with an equivalent encoder: the same model behind another cache, say."""
        if getattr(encoder, "identity", None) != self.encoder.identity:
            raise InputError(
                "encoder must be the model with which this router's tools were encoded"
            )
        return self._with(encoder=encoder)

    def save(self, path: Location) -> None:
        """Write the router to a folder that is new, is empty or holds a saved router."""
        save_model(self._model, as_path(path, "path"))

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload the router to the Hugging Face hub, and return the commit's hash."""
        return hub.upload(self._model, repo_id, private, token)

    def _with(self, **parts: Any) -> "Router":
        return type(self)(dataclasses.replace(self._model, **parts))

    def _request(self, query: str, history: Texts, context: Texts, state: State) -> Request:
        return Request(
            check_text(query, "query"),
            recent(check_texts(context, "context")),
            tuple(self._model.tool_index.resolve_all(check_texts(history, "history"))),
            read_state(state),
        )

    def _score(
        self, request: Request, k: int, alpha: Any, depth: Any
    ) -> tuple[list[Scored], Scoring | None]:
        model, k = self._model, check_count(k, "k")
        classic = alpha is not None or depth is not None
        alpha = check_share(_CLASSIC_ALPHA if alpha is None else alpha, "markov_alpha")
        depth = check_count(_CLASSIC_DEPTH if depth is None else depth, "markov_rerank_n", least=1)
        if not request.query.strip() or not model.tool_index.tools:
            return [], None
        if classic and request.history:
            scoring = Scoring(model, dataclasses.replace(request, history=()))
            successors = model.successors(request.history[-1])
            return classic_top(scoring, successors, k, alpha, depth), scoring
        scoring = Scoring(model, request)
        return scoring.top(k), scoring


def _one_per_query(lists: Sequence[Texts] | None, name: str, queries: list[str]) -> list[Texts]:
    if lists is None:
        return [None] * len(queries)
    checked: list[Texts] = [
        check_texts(item, f"{name}[{position}]")
        for position, item in enumerate(check_list(lists, name))
    ]
    if len(checked) != len(queries):
        raise InputError(f"{name} has {len(checked)} entries for {len(queries)} queries")
    return checked
