"""`teach`, through the real SDKs, against a scripted model that answers what it is asked."""

import json
import re
import signal
import threading

import pytest

from agent_tool_router import Router
from agent_tool_router.common.atomic import write_atomically
from agent_tool_router.teaching.prompts import TOOLS_PER_LISTING, prompts_for
from tests.support.command_line import run, start, write_rows
from tests.support.core_tools import NAMES, TOOLS
from tests.support.llm_server import Reply, llm_server  # noqa: F401 (a fixture)
from tests.support.mcp_gateway import PATIENCE, Child

MANY = [(f"job_{number}", f"Do job number {number}") for number in range(100)]


def asked_in(text):
    return re.findall(r"^(\S+)\(", text, re.MULTILINE)


def asked(request):
    content = request.messages[-1]["content"]
    return asked_in(content if isinstance(content, str) else content[0]["text"])


def answer_for(names, word="zorp"):
    # Only the examples tell which made-up word is whose.
    words = {name: f"{word}{name[::-1].replace('_', '')}" for name in names}
    tools = [
        {"name": n, "examples": [f"{how} {words[n]}" for how in ("do", "go", "now")], "needs": []}
        for n in names
    ]
    task = {"query": f"{word} all of {names[0]}", "calls": names[:2]}
    return json.dumps({"tools": tools, "tasks": [task]})


@pytest.fixture
def server(llm_server):  # noqa: F811
    llm_server.default = lambda request: answer_for(asked(request))
    yield llm_server
    assert not llm_server.refused


class Project:
    def __init__(self, folder, server):
        self.tools, self.out, self.server = folder / "tools.jsonl", folder / "hints.json", server
        self.set_tools(TOOLS)

    def set_tools(self, tools):
        write_rows(self.tools, [{"name": name, "description": text} for name, text in tools])

    def arguments(self, *more):
        llm = "--llm", "openai:scripted", "--base-url", self.server.openai_url
        return "teach", "--tools", self.tools, "--out", self.out, *(more if more else llm)

    def teach(self, *more):
        self.server.requests.clear()
        return run(*self.arguments(), *more)

    def asked(self):
        return [name for request in self.server.requests for name in asked(request)]

    @property
    def hints(self):
        return json.loads(self.out.read_text("utf-8"))


@pytest.fixture
def project(tmp_path, server):
    return Project(tmp_path, server)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_it_writes_hints_that_the_router_learns_from(project, server, provider):
    url = getattr(server, f"{provider}_url")
    outcome = run(*project.arguments("--llm", f"{provider}:scripted", "--base-url", url))
    assert outcome.status == 0, outcome.err
    cost, wrote, spent, gain = outcome.out.splitlines()
    assert re.match(r"To ask: 1 prompt about 20 tools.* [\d,]+ input tokens", cost)
    assert wrote.startswith("Wrote hints for 20 tools, and 1 task,")
    assert spent == "Spent 10 input and 5 output tokens."
    before, after = map(int, re.findall(r"(\d+)%", gain))
    assert before < 60 < after
    assert "flatters" in gain
    assert "Writing hints" in outcome.err
    assert all(len(project.hints["tools"][name]["examples"]) == 3 for name in NAMES)
    assert Router.from_tools(TOOLS).with_hints(project.out).route("zorpgnosyalp", 1) == [
        "play_song"
    ]


def test_only_definitions_and_about_are_sent(project, server):
    schema = {"properties": {"city": {"type": "string"}}, "required": ["city"]}
    tool = {"name": "forecast", "description": "Rain", "parameters": schema}
    write_rows(project.tools, [tool | {"metadata": {"owner": "secret team"}}, {"name": "mine"}])
    project.out.write_text('{"tools": {"mine": {"examples": ["secret request"]}}}')
    assert project.teach("--about", "We call rain 'wet stuff'").status == 0
    (sent,) = (json.dumps(request.body) for request in server.requests)
    assert "forecast(city*): Rain" in sent
    assert "wet stuff" in sent
    assert "secret" not in sent
    assert project.tools.parent.name not in sent


def test_a_dry_run_only_says_the_cost(project, server):
    assert project.teach("--dry-run").out.startswith("To ask: 1 prompt")
    assert not server.requests
    assert not project.out.exists()


def test_a_second_run_asks_only_about_new_and_changed_tools_and_keeps_edits(project, server):
    project.teach()
    untouched = project.out.read_bytes()
    assert "is up to date" in project.teach().out
    assert (project.asked(), project.out.read_bytes()) == ([], untouched)

    hints = project.hints
    hints["tools"]["send_email"]["examples"] = ["ping them"]
    hints["tools"]["fax"] = {"needs": ["read_file"]}
    del hints["tools"]["play_song"]
    hints["tasks"][0]["query"] = "my own wording"
    project.out.write_text(json.dumps(hints), "utf-16")
    changed = [(n, f"{t}, fast" if n in ("send_email", "run_sql") else t) for n, t in TOOLS]
    project.set_tools([*changed[1:], ("fax", "Send a fax"), ("mow", "Mow the lawn")])
    server.default = lambda request: answer_for(asked(request), "blip")
    outcome = project.teach()

    assert project.asked() == ["run_sql", "fax", "mow"]
    assert "Leaving alone what you edited for send_email." in outcome.out
    now = project.hints
    assert now["tools"].pop("run_sql") != hints["tools"].pop("run_sql")
    assert now["tools"].pop("mow")["examples"]
    fax = now["tools"].pop("fax")
    assert (len(fax["examples"]), fax["needs"]) == (3, hints["tools"].pop("fax")["needs"])
    assert "no single tool named 'get_weather'" in outcome.err
    assert "Recall" not in outcome.out
    assert (now["tools"], now["tasks"][0]) == (hints["tools"], hints["tasks"][0])


def test_an_edit_made_during_the_run_is_kept(project, server):
    def edit_and_answer(request):
        project.out.write_text('{"tools": {"run_sql": {"examples": ["mine"]}}}')
        return answer_for(asked(request))

    server.script(edit_and_answer)
    assert project.teach().status == 0
    assert project.hints["tools"].keys() == set(NAMES)
    entry = project.hints["tools"]["run_sql"]
    assert (entry["examples"][0], len(entry["examples"])) == ("mine", 4)
    project.set_tools([("run_sql", "Changed")])
    project.teach()
    assert (project.asked(), project.hints["tools"]["run_sql"]) == ([], entry)


def test_an_answer_waits_for_half_an_edit_to_be_finished(project, server):
    def begin_an_edit(request):
        project.out.write_text('{"tools": {"run_sql": {"examples": ["mi')
        return answer_for(asked(request))

    server.script(begin_an_edit)
    with start(*project.arguments()) as process:
        assert any(b"An answer is waiting" in line for line in process.stderr)
        write_atomically(project.out, b'{"tools": {"run_sql": {"examples": ["mine"]}}}')
        assert process.wait(PATIENCE) == 0
    assert (len(server.requests), project.hints["tools"].keys()) == (1, set(NAMES))
    assert project.hints["tools"]["run_sql"]["examples"][0] == "mine"


def test_tools_that_gain_a_server_keep_their_entries(project):
    project.teach()
    project.set_tools([(f"shop__{n}", "Changed" if n == "run_sql" else t) for n, t in TOOLS])
    assert "Leaving alone" not in project.teach().out
    assert (project.asked(), project.hints["tools"].keys()) == (["shop__run_sql"], set(NAMES))


def test_one_bad_item_does_not_cost_the_answer(project, server):
    answer = json.loads(answer_for(NAMES))
    del answer["tools"][0]["needs"]
    answer["tools"] += [3, {"examples": None}]
    answer["tasks"] = [{"query": "both", "calls": ["run_sql", NAMES[:2]]}, {"query": "none"}]
    server.script(json.dumps(answer))
    assert (project.teach().status, len(server.requests)) == (0, 1)
    assert project.hints["tasks"] == [{"query": "both", "calls": ["run_sql", *NAMES[:2]]}]


@pytest.mark.parametrize(("status", "done"), [(401, 67), (400, 92)])
def test_a_refusal_of_one_prompt_does_not_lose_the_others(project, server, status, done):
    project.set_tools(MANY)
    together = threading.Barrier(3, timeout=PATIENCE)

    def answer(request):
        names = asked(request)
        return Reply("refused", status=status) if "job_0" in names else answer_for(names)

    server.script(*[lambda request: (together.wait(), answer(request))[1]] * 3)
    server.default = answer
    outcome = project.teach()
    assert (outcome.status, len(project.hints["tools"])) == (1, done)
    assert "refused" in outcome.err


def test_requests_run_side_by_side(project, server):
    project.set_tools(MANY)
    together = threading.Barrier(3, timeout=PATIENCE)
    server.default = lambda request: (together.wait(), answer_for(asked(request)))[1]
    assert project.teach("--jobs", "3").status == 0
    assert sorted(project.asked()) == sorted(name for name, _ in MANY)


def test_it_retries_an_error_a_broken_answer_and_the_tools_that_were_left_out(project, server):
    server.script(Reply("busy", status=429), '{"tools": [{"na', lambda r: answer_for(asked(r)[5:]))
    outcome = project.teach()
    assert outcome.status == 0
    assert "not JSON" in outcome.err
    assert asked(server.requests[-1]) == NAMES[:5]
    assert project.hints["tools"].keys() == set(NAMES)


def test_every_name_is_checked(project, server):
    answer = json.loads(answer_for([*NAMES, "made_up"]))
    answer["tools"][0]["needs"] = ["get_weather", "ghost", "run_sql"]
    answer["tasks"].append({"query": "haunt it", "calls": ["run_sql", "phantom\x1b[2J"]})
    server.script(f"Here you are:\n```json\n{json.dumps(answer)}\n```")
    outcome = project.teach()
    assert r"no tool of yours: ghost, made_up, phantom\x1b[2J" in outcome.err
    assert project.hints["tools"].keys() == set(NAMES)
    assert project.hints["tools"]["get_weather"]["needs"] == ["run_sql"]
    assert len(project.hints["tasks"]) == 1


def test_a_refusal_stops_the_run_and_the_next_resumes(project, server):
    project.set_tools(MANY)
    server.script(server.default, Reply("bad key", status=401))
    outcome = project.teach("--jobs", "1")
    assert (outcome.status, len(server.requests)) == (1, 2)
    assert "bad key" in outcome.err
    done = project.hints["tools"].keys()
    assert project.teach().status == 0
    assert (len(done), set(project.asked())) == (33, {name for name, _ in MANY} - done)


def test_ctrl_c_ends_it_at_once_and_loses_no_answer(project, server):
    project.set_tools(MANY)
    waiting = threading.Event()
    server.script(server.default, lambda _: (waiting.set(), Reply(delay=10 * PATIENCE))[1])
    with start(*project.arguments(), "--jobs", "1") as process:
        assert waiting.wait(PATIENCE)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
    assert len(project.hints["tools"]) == 33


def test_a_model_that_never_answers_well_gives_an_error(project, server):
    server.default = "I would rather not."
    outcome = project.teach()
    assert outcome.status == 1
    assert "still no new hints for get_weather" in outcome.err
    assert not project.out.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"tools": {} // mine\n}', "has comments"),
        ('[{"name": "a"}]', "the top level must be an object"),
        ('{"taught": {"a": 1}}', "'taught' must be"),
    ],
)
def test_a_file_that_would_lose_something_is_refused_before_any_request(project, text, cause):
    project.out.write_text(text)
    assert cause in project.teach().error()
    assert (project.asked(), project.out.read_text()) == ([], text)


def test_the_options_are_checked(project):
    assert "either --tools or --config" in run("teach", "--llm", "openai:x").error()
    assert "either --llm" in run(*project.arguments("--about", "x")).error()
    assert "either --llm" in project.teach("--prompts", "p").error()


def test_tools_come_from_servers_by_the_gateways_names(project, server, tmp_path):
    child = Child(tmp_path, "kid", env={"TOKEN": "secret-value"})
    servers = {"kid": child.config, "gone": {"command": str(tmp_path / "absent")}}
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    outcome = run("teach", "--config", config, *project.arguments()[3:])
    assert outcome.status == 0, outcome.err
    assert "'gone'" in outcome.err
    assert project.hints["tools"]
    assert all(name.startswith("kid__") for name in project.hints["tools"])
    assert "secret-value" not in json.dumps(server.requests[0].body)
    assert not child.living()


def test_a_coding_agent_can_answer_through_files(project, tmp_path):
    project.set_tools(MANY)
    folder = tmp_path / "prompts"

    def teach():
        return run(*project.arguments("--prompts", folder)), sorted(folder.glob("prompt-*.md"))

    def answer(prompt, text=None):
        said = prompt.read_text()
        assert "job_99(" in (folder / re.search(r"instructions-\w+.md", said)[0]).read_text()
        path = folder / re.search(r"answer-\w+.json", said)[0]
        path.write_text(text or answer_for(asked_in(said)), "utf-8-sig")
        return path

    outcome, prompts = teach()
    assert (outcome.status, len(prompts)) == (0, 3)
    answer(prompts[0])
    broken = answer(prompts[1], '{"tools": 3, "tasks": []}')
    outcome, left = teach()
    assert outcome.status == 1
    assert f"{broken}: $.tools must be a JSON array" in outcome.err
    assert 33 <= len(project.hints["tools"]) <= 34
    for prompt in left:
        answer(prompt)
    outcome, left = teach()
    assert (outcome.status, left, len(project.hints["tools"])) == (0, [], 100)
    assert "flatters" in outcome.out

    project.set_tools([("job_0", "Do something else"), *MANY[1:]])
    outcome, (prompt,) = teach()
    assert asked_in(prompt.read_text()) == ["job_0"]

    project.out.unlink()
    (folder / "answer.json").write_text("{}")
    outcome, prompts = teach()
    assert (len(prompts), project.out.exists()) == (3, False)
    assert "answer.json: no prompt asks for an answer of this name" in outcome.err


def test_a_large_catalog_is_listed_in_parts_that_each_have_the_general_tools():
    servers = {f"s{n}": [(f"job_{m}", "") for m in range(250)] for n in range(3)}
    router = Router.from_tools(servers | {"disk": [("read_file", "Read a file")]})
    prompts = prompts_for(router, {tool.name for tool in router.tools})
    assert [tool for prompt in prompts for tool in prompt.tools] == list(router.tools)
    for prompt in prompts:
        listed = asked_in(prompt.instructions)
        assert len(listed) <= TOOLS_PER_LISTING
        assert {"disk__read_file", *(tool.name for tool in prompt.tools)} <= set(listed)
