"""The catalogs and requests on which routing with no logs is measured."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_tool_router.evaluation.cases import Case, read_case, request_cases
from agent_tool_router.tools import Tool
from training.corpora import bfcl, dialogues, single_turn
from training.corpora.apis import apis, in_a_crowd
from training.corpora.requests import batch_of, pooled_tools, requests
from training.corpora.servers import well_known_tools
from training.corpora.sources import read_lines
from training.renaming import as_functions


@dataclass(frozen=True)
class Suite:
    """`seen` says what training saw of the catalog; it saw none of the requests."""

    name: str
    tools: Sequence[Tool]
    cases: Sequence[Case]
    seen: str


def wording(case: Case) -> tuple[str, ...]:
    return (*case.context, case.query.casefold().strip(" ?.!"))


def untrained(cases: Iterable[Case]) -> list[Case]:
    """Without the few short requests that were also written, by chance, for training."""
    trained = {
        wording(case) for part in ("train", "ranker") for case in (*requests(part), *apis(part)[1])
    }
    return [case for case in cases if wording(case) not in trained]


def mcp_test() -> list[Case]:
    return untrained(map(read_case, read_lines(Path(__file__).parent / "data" / "mcp-test.jsonl")))


def _of_kind(cases: Sequence[Case], *kinds: str) -> list[Case]:
    return [case for case in cases if case.kind in kinds and case.gold]


def held_out_servers(part: str) -> list[Suite]:
    cases = untrained(c for c in requests(part) if batch_of(c).startswith(part) and c.gold)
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


def _made_up_apis() -> list[Suite]:
    """As plain functions: alone, with no parameters in a crowd, and beside MCP servers."""
    tools, everything = apis("dev")[0], untrained(apis("dev")[1])
    cases = _of_kind(everything, "direct", "goal", "value", "multi", "foreign")
    talks = _of_kind(everything, "opening", "followup")
    own, talks = as_functions(tools, talks)
    crowd = in_a_crowd(tools, apis("ranker")[0])
    return [
        Suite("Made-up APIs", *as_functions(tools, cases), "no"),
        Suite("Made-up APIs, crowded", *as_functions(crowd, cases, typed=False), "other tools"),
        Suite("Made-up agents", [*own, *well_known_tools()], talks, "no"),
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


def suites_for_dev() -> list[Suite]:
    """For choosing settings."""
    public = [
        ("BFCL", bfcl.bfcl(), "other tools"),
        ("BFCL multi-turn", bfcl.bfcl_multi_turn(), "tools"),
        ("Seal-Tools in-domain", single_turn.seal_tools(), "other tools"),
        ("SGD", dialogues.sgd(), "no"),
    ]
    return [
        *_well_known(untrained(c for c in requests("dev") if batch_of(c).startswith("mcp"))),
        *held_out_servers("dev"),
        *_made_up_apis(),
        *(Suite(name, c.tools, request_cases(c.dev), seen) for name, c, seen in public),
    ]
