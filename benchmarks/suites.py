"""The catalogs and requests on which routing is measured."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case, position, read_case, request_cases, step_cases
from agent_tool_router.tools import Tool
from training.corpora import bfcl, dialogues, single_turn
from training.corpora.apis import apis, in_a_crowd
from training.corpora.requests import as_trace, batch_of, pooled_tools, requests
from training.corpora.servers import well_known_tools
from training.corpora.sources import is_present, read_lines
from training.renaming import as_functions, renamed

_ONE_TOOL_KINDS = ("direct", "goal", "value")
_CONVERSATION_KINDS = ("opening", "followup")


@dataclass(frozen=True)
class Suite:
    name: str
    tools: Sequence[Tool]
    """If empty, the model's own catalog is used."""
    cases: Sequence[Case]
    seen: str
    """How much of the catalog was in the training data. None of the requests were."""
    logs: Sequence[Trace] = ()
    """The router is fitted on these before it is scored."""


def wording(case: Case) -> tuple[str, ...]:
    return (*case.context, case.query.casefold().strip(" ?.!"))


def untrained(cases: Iterable[Case]) -> list[Case]:
    """Drop the few short requests that also occur, by chance, in the training data."""
    trained = {
        wording(case) for part in ("train", "ranker") for case in (*requests(part), *apis(part)[1])
    }
    return [case for case in cases if wording(case) not in trained]


def mcp_test() -> list[Case]:
    return untrained(map(read_case, read_lines(Path(__file__).parent / "data" / "mcp-test.jsonl")))


def _of_kind(cases: Sequence[Case], *kinds: str) -> list[Case]:
    return [case for case in cases if case.kind in kinds and case.gold]


def held_out_servers(part: str) -> list[Suite]:
    cases = _answered_requests(part, batch=part)
    tools = pooled_tools(cases)
    english = [case for case in cases if case.kind != "foreign"]
    return [
        Suite("Held-out servers", tools, english, "no"),
        Suite("Held-out servers, foreign", tools, _of_kind(cases, "foreign"), "no"),
    ]


def _well_known(cases: Sequence[Case]) -> list[Suite]:
    kinds = {
        "plain": ("plain", "direct", "goal", "value", "opening"),
        "multi-tool": ("multi",),
        "follow-ups": ("followup", "switch"),
        "foreign": ("foreign",),
    }
    return [
        Suite(f"MCP {name}", well_known_tools(), _of_kind(cases, *members), "tools")
        for name, members in kinds.items()
    ]


def suites_for_test() -> list[Suite]:
    public = [
        ("BFCL live", bfcl.bfcl_live(), "14 of its tools"),
        ("Seal-Tools out-of-domain", single_turn.seal_tools(), "other tools"),
        ("ToolBench", single_turn.toolbench(), "no"),
        ("SGD", dialogues.sgd_test(), "no"),
    ]
    return [
        *_well_known(mcp_test()),
        *held_out_servers("test"),
        *(Suite(name, c.tools, request_cases(c.test), seen) for name, c, seen in public),
    ]


def well_known_dev() -> list[Suite]:
    return _well_known(_answered_requests("dev", batch="mcp"))


def _answered_requests(part: str, batch: str) -> list[Case]:
    return untrained(c for c in requests(part) if batch_of(c).startswith(batch) and c.gold)


def _made_up_apis() -> list[Suite]:
    """The dev APIs as plain functions: alone, and without parameters among the training APIs."""
    tools = apis("dev")[0]
    cases = _of_kind(untrained(apis("dev")[1]), *_ONE_TOOL_KINDS, "multi", "foreign")
    crowd = in_a_crowd(tools, apis("ranker")[0])
    return [
        Suite("Made-up APIs", *as_functions(tools, cases), "no"),
        Suite("Made-up APIs, crowded", *as_functions(crowd, cases, typed=False), "other tools"),
    ]


def _made_up_agents() -> Suite:
    turns = _of_kind(untrained(apis("dev")[1]), *_CONVERSATION_KINDS)
    own, cases = as_functions(apis("dev")[0], turns)
    return Suite("Made-up agents", [*own, *well_known_tools()], cases, "no")


def suites_for_dev(download: bool = False) -> Iterator[Suite]:
    """Suites for choosing settings. One whose corpus is absent is skipped, unless `download`."""

    def available(*corpora: str) -> bool:
        return download or is_present(*corpora)

    yield from _made_up_apis()
    for name, corpus, load, seen in (
        ("BFCL", "bfcl", bfcl.bfcl, "other tools"),
        ("BFCL multi-turn", "bfcl", bfcl.bfcl_multi_turn, "tools"),
        ("Seal-Tools in-domain", "seal-tools", single_turn.seal_tools, "other tools"),
        ("SGD", "sgd", dialogues.sgd, "no"),
    ):
        if available(corpus):
            yield Suite(name, load().tools, request_cases(load().dev), seen)
    if is_present("mcp-servers"):  # It cannot be downloaded.
        yield _made_up_agents()
        yield from well_known_dev()
        if available("toucan"):
            yield from held_out_servers("dev")


def suites_for_gate() -> list[Suite]:
    """The accuracy test's suites: fixed samples of the dev data that is in the repository."""
    tools = [tool for tool in apis("dev")[0] if position(f"gate {tool.server}") < 0.5]
    functions, cases = as_functions(tools, _answerable(untrained(apis("dev")[1]), tools))
    mcp = [
        case
        for case in _answered_requests("dev", batch="mcp")
        if position(f"gate {case.task}") < 0.6
    ]
    return [
        Suite("One tool", functions, _of_kind(cases, *_ONE_TOOL_KINDS), "no"),
        Suite("Several tools", functions, _of_kind(cases, "multi"), "no"),
        Suite("Conversations", functions, _of_kind(cases, *_CONVERSATION_KINDS), "no"),
        Suite("Bundled catalog", (), mcp, "tools"),
        *_with_logs(),
    ]


def _with_logs() -> list[Suite]:
    """Held-out servers before and after `fit`. The repository has only their tools' names."""
    everything = _answered_requests("dev", batch="dev")
    names = sorted({name for case in everything for need in case.gold for name in need})
    tools = [Tool(name, server=name.partition("__")[0]) for name in names]
    tools = [tool for tool in tools if position(f"gate {tool.server}") < 0.4]
    cases = _answerable(everything, tools)
    logs, steps = _logs_and_steps(cases)
    # With an uninformative query, only the order of calls in the logs predicts the next tool.
    replayed = [Case("go on", c.gold, history=c.history) for c in step_cases(logs) if c.history]
    # With uninformative names, all accuracy above chance comes from the logs.
    numbered = {tool.name: f"tool_{number}" for number, tool in enumerate(tools)}
    numbered_logs, numbered_steps = _logs_and_steps(renamed(cases, numbered))
    numbered_tools = [Tool(name) for name in numbered.values()]
    return [
        Suite("Names only", tools, steps, "no"),
        Suite("Names only, fitted", tools, steps, "no", logs),
        Suite("Logged sequences, fitted", tools, replayed, "no", logs),
        Suite("Numbered tools, fitted", numbered_tools, numbered_steps, "no", numbered_logs),
    ]


def _logs_and_steps(cases: Sequence[Case]) -> tuple[list[Trace], list[Case]]:
    """Split by task into traces to fit on and steps to score."""
    logs = [as_trace(case) for case in cases if position(f"logs {case.task}") < 0.6]
    held_out = (as_trace(case) for case in cases if position(f"logs {case.task}") >= 0.6)
    return logs, step_cases(held_out)


def _answerable(cases: Iterable[Case], tools: Iterable[Tool]) -> list[Case]:
    """The cases whose every label is one of these tools."""
    names = {tool.name for tool in tools}
    return [case for case in cases if case.gold and all(map(names.issuperset, case.gold))]
