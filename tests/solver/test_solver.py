"""The real SDKs, router, sandbox and store, with a scripted model."""

import asyncio
import functools
import json
import logging
import pickle
import subprocess
import sys

import pytest

from agent_tool_router import InputError, Router, ToolError
from agent_tool_router.llm import AnthropicClient, Completion, LLMError, OpenAIClient
from agent_tool_router.solver import (
    Sandbox,
    SandboxError,
    Solver,
    StoreError,
    ToolStore,
    UnsolvedError,
    Usage,
)
from tests.support.llm_server import Call, Reply, call
from tests.support.solver_script import (
    PRIMES_NEED,
    confirm,
    draft,
    last_result,
    plan,
    requests_in,
    script,
    script_primes,
    text_of,
)
from tests.support.written_tools import PRIMES, code_doing

TASK = "How many primes are below 100?"
WRONG = PRIMES.replace("range(2, limit)", "range(1, limit)")
SEATS_NEED = ("ticket_sales", "Look up how many seats were sold for a show.")
SANDBOX = Sandbox()


def seats_sold(show: str) -> int:
    """Look up how many seats were sold for a show."""
    return {"Hamlet": 412}[show]


@pytest.fixture(scope="module")
def clients(server):
    return {
        "openai": OpenAIClient("m", api_key="k", base_url=server.openai_url),
        "anthropic": AnthropicClient("m", api_key="k", base_url=server.anthropic_url),
    }


@pytest.fixture
def store(tmp_path):
    return ToolStore(tmp_path / "store")


@pytest.fixture
def make(clients, store):
    def solver(tools=(), sdk="openai", **options):
        return Solver(clients[sdk], tools, **{"store": store, "runner": SANDBOX} | options)

    return solver


def feedback(server, phase):
    return [text_of(request.messages[-1]) for request in requests_in(server, phase)[1:]]


def script_seats(server, *steps, name="seats_sold"):
    script(server, understand=[plan(SEATS_NEED)], retrieve=[confirm(name)], solve=steps)


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_failed_draft_is_mended_stored_and_then_reused(server, make, store, sdk):
    script_primes(server, write=[draft(WRONG), draft()])
    first = make(sdk=sdk).solve(TASK)
    assert (first.answer, first.written, first.reused) == ("25", ("count_primes",), ())
    assert "assert count_primes(10) == 4" in feedback(server, "write")[0]
    assert [tool.code for tool in store] == [PRIMES]
    once, twice = Usage(1, 10, 5), Usage(2, 20, 10)
    assert first.usage == {"understand": once, "retrieve": Usage(), "write": twice, "solve": twice}

    script_primes(server)
    second = make(sdk=sdk).solve(TASK)
    assert (second.answer, second.written, second.reused) == ("25", (), ("count_primes",))
    assert (second.usage["write"], second.tokens) == (Usage(), 60)


def test_a_solver_follows_changes_to_the_store(server, make, store):
    solver, written = make(), []
    for prune in ([], ["count_primes"], []):
        script_primes(server)
        written.append(solver.solve(TASK).written)
        store.prune(prune)
    assert written == [("count_primes",), (), ("count_primes",)]


def test_a_task_that_needs_no_tool_takes_one_call(server, make, store):
    script(server, understand=[f"Here:\n```json\n{plan(answer='Oslo')}\n```"])
    assert make().solve("Name Norway's capital. \udcff").answer == "Oslo"
    assert len(server.requests) == 1
    assert not store.folder.exists()


def test_the_llm_sees_a_shortlist_and_then_only_the_chosen_tools(server, make):
    others = [(f"restart_printer_{n}", f"Restart the printer on floor {n}.") for n in range(30)]
    script_primes(
        server, understand=[plan(SEATS_NEED, PRIMES_NEED)], retrieve=[confirm("seats_sold")]
    )
    solution = make([*others, seats_sold], call_tool=print, shortlist=3).solve(TASK)
    assert (solution.reused, solution.written) == (("seats_sold",), ("count_primes",))
    sent = json.dumps([request.body for request in server.requests])
    assert sum(f"floor {n}." in sent for n in range(30)) <= 5
    request = requests_in(server, "solve")[0]
    assert request.tool_names == ["seats_sold", "count_primes"]
    assert ["sandbox" in tool["function"]["description"] for tool in request.tools] == [False, True]


def test_a_written_tool_never_takes_the_place_of_the_users(server, make):
    def count_primes():
        """Count the prime members of the club."""

    calls = [call("count_primes_2", limit=100), last_result]
    script_primes(server, retrieve=[confirm()], solve=calls)
    solution = make([count_primes]).solve(TASK)
    assert (solution.answer, solution.written) == ("25", ("count_primes_2",))


@pytest.mark.parametrize(
    ("phase", "reply", "told"),
    [
        ("understand", "I would rather chat.", "not JSON"),
        ("understand", "", "not JSON"),
        pytest.param("understand", "half \ud800", "not JSON", id="surrogate"),
        ("understand", plan(PRIMES_NEED)[:-9], "not JSON"),
        ("understand", plan(("a", "\ud800")), "not JSON"),
        ("understand", "[1]", "must be a JSON object"),
        ("understand", '{"steps": [1]}', "$.steps[0] must be a JSON string"),
        ("understand", '{"steps": []}', "is a required property"),
        ("understand", plan(), "neither needs nor an answer"),
        ("understand", plan(("a", " ")), "description"),
        ("understand", plan(*[("a", str(n)) for n in range(9)]), "the most is 8"),
        ("write", draft(network="no"), "$.network must be a JSON boolean"),
        ("write", draft("def count_primes("), "not valid Python"),
        ("write", draft(name="../count"), "cannot name a tool"),
        ("write", draft(packages=["sympy"]), "use the standard library"),
    ],
)
def test_a_malformed_reply_goes_back_with_its_fault(server, make, phase, reply, told):
    good = {"understand": plan(PRIMES_NEED), "write": draft()}
    script_primes(server, **{phase: [reply, good[phase]]}, solve=["Done."])
    assert make().solve(TASK).written == ("count_primes",)
    [fault] = feedback(server, phase)
    assert told in fault


def test_only_a_candidate_can_be_confirmed(server, make):
    replies = ['{"tools": ["drop_tables"]}', '{"tools": []}', '{"tools": ["seats_sold"]}']
    script(server, understand=[plan(SEATS_NEED)], retrieve=replies, solve=["Done."])
    assert make([seats_sold]).solve(TASK).reused == ("seats_sold",)
    unknown, short = feedback(server, "retrieve")
    assert "'drop_tables' is not a candidate" in unknown
    assert "0 items for 1 needs" in short


def test_a_draft_that_never_ends_is_stopped_and_mended(server, make):
    script_primes(server, write=[draft("while True: pass\n" + PRIMES), draft()])
    assert make(runner=Sandbox(seconds=3)).solve(TASK).answer == "25"
    assert "time limit" in feedback(server, "write")[0]


def test_a_draft_that_never_passes_is_not_stored(server, make, store):
    script_primes(server, write=[draft(WRONG)])
    with pytest.raises(UnsolvedError, match=r"(?s)count_primes after 2 tries.*Assert") as caught:
        make(max_rounds=2).solve(TASK)
    spent = pickle.loads(pickle.dumps(caught.value)).solution
    assert (spent.usage["write"].calls, spent.usage["solve"].calls, spent.written) == (2, 0, ())
    assert not list(store.folder.glob("*.py"))


def test_no_code_is_asked_for_if_it_could_not_be_stored(server, make, store):
    (store.folder / ".index.partial").mkdir(parents=True)  # Stops root too, as no mode would.
    script_primes(server)
    with pytest.raises(StoreError, match="cannot write to the tool store"):
        make().solve(TASK)
    assert not requests_in(server, "write")


@pytest.mark.parametrize(
    ("limit", "message"),
    [({"max_steps": 3}, "limit of 3 steps"), ({"max_tokens": 70}, "75 tokens")],
)
def test_a_loop_that_never_ends_stops_without_a_last_unread_call(server, make, limit, message):
    script_seats(server, call("seats_sold"))
    made = []
    solver = make([("seats_sold", SEATS_NEED[1])], call_tool=lambda *c: made.append(c), **limit)
    with pytest.raises(UnsolvedError, match=message):
        solver.solve(TASK)
    assert (len(requests_in(server, "solve")), len(made)) == (3, 2)


def test_bad_calls_and_failing_tools_go_back_to_the_llm(server, make):
    bad = [call("nope"), Call("seats_sold", "{bad"), call("seats_sold", show="Cats")]
    script_seats(server, bad, "", call("seats_sold", show="Hamlet"), last_result)
    assert make([seats_sold]).solve(TASK).answer == "412"
    assert [text_of(message) for message in requests_in(server, "solve")[1].messages[-3:]] == [
        "Error: there is no such tool. Use one of: seats_sold",
        "Error: the arguments are not a JSON object",
        "Error: KeyError: 'Cats'",
    ]


def test_definitions_run_through_call_tool_under_their_own_names(server, make):
    async def call_tool(name, arguments):
        return f"{name} {arguments} \ud800" + "x" * 30_000

    name = "box office__seats.sold"
    script_seats(server, call("box_office__seats_sold", show="Hamlet"), last_result, name=name)
    tools = {"box office": [{"name": "seats.sold", "description": SEATS_NEED[1]}]}
    answer = make(tools, call_tool=call_tool).solve(TASK).answer
    assert answer.startswith(name + " {'show': 'Hamlet'} ?xx")
    assert answer.endswith("more characters were cut]")
    assert len(answer) < 20_100


def test_a_routers_own_catalog_is_not_offered(server, make):
    script_seats(
        server, call("shop__seats_sold", show="Hamlet"), last_result, name="shop__seats_sold"
    )
    router = Router.from_tools([SEATS_NEED])
    assert make({"shop": [seats_sold]}, router=router).solve(TASK).answer == "412"
    assert "ticket_sales" not in json.dumps(requests_in(server, "retrieve")[0].body)


def test_what_a_partial_binds_is_not_the_llms_to_change(server, make):
    def seats_sold(show: str, theatre: str):
        """Look up how many seats were sold for a show."""
        return f"{show} at {theatre}"

    steps = call("seats_sold", show="Cats", theatre="theirs"), call("seats_sold", show="Cats")
    script_seats(server, *steps, "Done.")
    make([functools.partial(seats_sold, theatre="ours")]).solve(TASK)
    assert feedback(server, "solve") == [
        "Error: the tool has no parameter 'theatre'",
        "Cats at ours",
    ]
    assert "theatre" not in json.dumps([request.body for request in server.requests[:3]])


def test_solve_runs_async_tools_on_one_lasting_loop_even_in_a_notebook(server, make):
    loops = set()

    async def seats_sold(leave: bool = False):
        """Look up how many seats were sold for a show."""
        loops.add(asyncio.get_running_loop())
        return sys.exit(2) if leave else 412

    async def cell():
        make([seats_sold]).solve(TASK)

    script_seats(server, call("seats_sold", leave=True), call("seats_sold"), "Done.")
    asyncio.run(cell())
    assert feedback(server, "solve") == ["Error: RuntimeError: the tool exited with 2", "412"]
    assert len(loops) == 1


def test_asolve_runs_async_tools_on_its_loop_and_stops_when_cancelled(server, make):
    async def main():
        loop = asyncio.get_running_loop()

        async def seats_sold():
            """Look up how many seats were sold for a show."""
            assert asyncio.get_running_loop() is loop
            task.cancel()
            await asyncio.wait([task])

        task = asyncio.create_task(make([seats_sold]).asolve(TASK))
        await asyncio.wait([task])
        await loop.shutdown_default_executor()
        return task.cancelled()

    script_seats(server, call("seats_sold"))
    assert asyncio.run(main())
    assert len(requests_in(server, "solve")) == 1


def script_tides(server, site):
    body = f"""
        import os, urllib.request
        url = "{site.url}/tide?key=" + os.environ["TIDES_KEY"]
        return [url, urllib.request.urlopen(url).read().decode()]
    """
    bodies = [body.replace("return [url,", "raise ValueError(url) #"), body]
    drafts = [
        draft(code_doing(b, "tide"), "tide", network=True, keys=["TIDES_KEY"]) for b in bodies
    ]
    understand = [plan(("tide", "Get the height of the tide."), api="Tides")]
    steps = [call("tide"), last_result]
    script(server, understand=understand, retrieve=[confirm("tide")], write=drafts, solve=steps)


def test_an_outside_api_gets_documentation_approval_and_its_key(server, make, store, site, caplog):
    caplog.set_level(logging.DEBUG)
    key, events = "tides-0123456789", []
    script_tides(server, site)
    solution = make(
        search=lambda query: events.append(query) or "GET /tide?key=KEY gives the height",
        approve=lambda tool: events.append(("raise" in tool.code, len(site.seen))) or True,
        get_key=lambda variable: events.append(variable) or key,
    ).solve("How high is the tide at my house?")
    query = "Tides API documentation: Get the height of the tide."
    assert events == [query, (True, 0), "TIDES_KEY", (False, 0)]
    assert "gives the height" in text_of(requests_in(server, "write")[0].messages[-1])
    assert [request.path for request in site.seen] == [f"/tide?key={key}"] * 2
    assert json.loads(solution.answer) == [f"{site.url}/tide?key=[TIDES_KEY]", "hello"]
    files = [path.read_text() for path in store.folder.iterdir()]
    assert key not in repr([server.requests, files, caplog.text, solution])

    script_tides(server, site)
    with pytest.raises(UnsolvedError, match="tide was not approved to: use the network"):
        make().solve("And now?")
    assert len(site.seen) == 2


@pytest.mark.parametrize(("approve", "drafts"), [(None, 0), (lambda tool: False, 1)])
def test_without_approval_nothing_is_sent_or_stored(server, make, store, site, approve, drafts):
    script_tides(server, site)
    with pytest.raises(UnsolvedError, match="approv"):
        make(approve=approve).solve("How high is the tide?")
    assert (site.seen, list(store), len(requests_in(server, "write"))) == ([], [], drafts)


def test_with_no_sandbox_only_a_runner_of_the_callers_will_do(server, make, monkeypatch, tmp_path):
    def runner(job):
        return subprocess.check_output([sys.executable, "-IS", "-"], input=job.program, text=True)

    monkeypatch.setenv("PATH", str(tmp_path))
    script_primes(server)
    with pytest.raises(SandboxError, match="install bubblewrap"):
        make(runner=None).solve(TASK)
    assert not requests_in(server, "write")
    assert make(runner=runner).solve(TASK).answer == "25"
    script_seats(server, call("seats_sold", show="Hamlet"), last_result)
    assert make([seats_sold], runner=None).solve(TASK).answer == "412"


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_reply_may_take_minutes_unless_the_client_has_a_timeout(server, clients, store, sdk):
    script(server, understand=[plan(answer="Oslo")])
    plain = clients[sdk]
    hasty = type(plain)("m", api_key="k", base_url=getattr(server, f"{sdk}_url"), timeout=45)
    for client in (plain, hasty):
        Solver(client, store=store).solve(TASK)
    plain.complete(server.requests[0].messages, schema={"required": ["steps"]})
    assert [float(r.headers["x-stainless-read-timeout"]) for r in server.requests] == [300, 45, 5]


def test_any_object_that_follows_the_protocol_will_do(store):
    class Own:
        def complete(self, messages, *, tools=(), schema=None):
            return Completion(plan(answer="Oslo"))

    assert Solver(Own(), store=store).solve(TASK).answer == "Oslo"


def test_a_providers_error_is_passed_on(server, make):
    script(server, understand=[Reply("out of credit", status=402)])
    with pytest.raises(LLMError, match="out of credit"):
        make().solve(TASK)


def test_bad_arguments_are_refused(make):
    with pytest.raises(InputError, match="task is empty"):
        make().solve(" ")
    with pytest.raises(InputError, match="max_steps"):
        make(max_steps=0)
    with pytest.raises(InputError, match="llm must be a client"):
        Solver("gpt")
    with pytest.raises(ToolError, match=r"'ticket_sales' is not a Python function.*call_tool"):
        make([SEATS_NEED])
