import asyncio
import copy

import pytest
from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.media import Image
from agno.models.anthropic import Claude
from agno.models.openai import OpenAIChat, OpenAIResponses
from agno.skills import LocalSkills, Skills
from agno.team import Team
from agno.tools import Toolkit
from agno.tools.calculator import CalculatorTools
from agno.tools.function import ToolResult

from agent_tool_router import InputError
from agent_tool_router.integrations.agno import route_tools
from tests.support.agent_runs import (
    ANSWER,
    COMMIT,
    MAX_TOOLS,
    MISS_AND_RECOVERY,
    NAMES,
    SEARCH,
    SELECTOR,
    SYSTEM,
    TALKATIVE,
    WEATHER,
    Watched,
    assert_recovered,
    assert_routed,
    function,
    functions,
    selected,
)
from tests.support.llm_server import call


def agent_of(tools, kind=OpenAIChat, **options):
    model = route_tools(kind(id="scripted"), SELECTOR)
    return Agent(model=model, tools=tools, telemetry=False, **options)


def run(agent):
    return agent.run(WEATHER).content


def arun(agent):
    return asyncio.run(agent.arun(WEATHER)).content


def stream(agent):
    return "".join(event.content or "" for event in agent.run(WEATHER, stream=True))


def astream(agent):
    async def texts():
        return [event.content or "" async for event in agent.arun(WEATHER, stream=True)]

    return "".join(asyncio.run(texts()))


@pytest.mark.parametrize("kind", [OpenAIChat, OpenAIResponses, Claude])
@pytest.mark.parametrize("runner", [run, arun, stream, astream])
def test_a_run_recovers_from_a_miss(model, ran, runner, kind):
    model.script(*MISS_AND_RECOVERY)
    assert runner(agent_of(functions(ran), kind)) == ANSWER
    assert_recovered(model.requests, ran)


def test_a_toolkits_async_functions_are_routed_and_found(model, ran):
    *others, _ = functions(ran)

    async def commit() -> str:
        """Record staged changes in the repository"""
        ran.append("git_commit")
        return "git_commit worked"

    model.script(*MISS_AND_RECOVERY)
    arun(agent_of([Toolkit("all", tools=others, async_tools=[(commit, "git_commit")])]))
    assert_recovered(model.requests, ran)


def test_a_cached_factory_does_not_freeze_the_selection(model, ran):
    made = []
    agent = agent_of(lambda: made.append(1) or functions(ran))
    model.default = ANSWER
    for text in (WEATHER, COMMIT):
        agent.run(text, user_id="same")
    assert made == [1]
    assert_routed(model.requests[0], "get_weather")
    assert_routed(model.requests[1], "git_commit")


def test_a_follow_up_keeps_its_tool(model, ran):
    agent = agent_of(functions(ran), db=InMemoryDb(), add_history_to_context=True)
    model.script("For how many?", ANSWER)
    for text in ("book a table at a restaurant tonight", "four"):
        agent.run(text, session_id="dinner")
    assert_routed(model.requests[1], "book_table")


def test_agnos_note_on_a_tools_picture_is_not_taken_for_a_request(model, ran):
    def get_weather():
        """Current weather and forecast for a city"""
        return ToolResult(content="a map", images=[Image(content=b"GIF89a", format="gif")])

    model.script(call("get_weather"), ANSWER)
    run(agent_of([get_weather, *functions(ran)[1:]]))
    *conversation, note = model.requests[1].messages
    assert note["role"] == "user"
    assert model.requests[1].tool_names == selected(conversation)


def test_built_in_and_forced_tools_are_kept(model, ran):
    choice = {"type": "function", "name": "git_commit"}
    model.script(ANSWER)
    run(agent_of([*functions(ran), {"type": "web_search"}], OpenAIResponses, tool_choice=choice))
    assert_routed(model.requests[0], "git_commit")
    assert "web_search" in model.requests[0].tool_names


def test_copies_are_routed_and_the_original_is_not(model, ran):
    original = OpenAIChat(id="scripted")
    copied = copy.deepcopy(route_tools(route_tools(original), SELECTOR))
    copied.id = "changed"
    model.default = ANSWER
    run(Agent(model=copied, tools=functions(ran), telemetry=False).deep_copy())
    run(Agent(model=original, tools=functions(ran), telemetry=False))
    assert isinstance(copied, OpenAIChat)
    assert model.requests[0].body["model"] == "changed"
    assert_routed(model.requests[0], "get_weather")
    assert model.requests[1].tool_names == sorted(NAMES)


def test_a_team_with_a_model_given_by_name(model, ran):
    leader = route_tools("openai:scripted", SELECTOR)
    model.script(call(SEARCH, query=COMMIT), ANSWER)
    Team(members=[], model=leader, tools=functions(ran), telemetry=False).run(WEATHER)
    assert_routed(model.requests[0], "get_weather")
    assert "git_commit" in model.requests[1].tool_names


@pytest.mark.parametrize("runner", [run, arun])
@pytest.mark.parametrize("mode", [None, "coordinate", "broadcast", "tasks"])
def test_agnos_own_tools_are_kept_and_its_toolkits_are_routed(model, ran, tmp_path, mode, runner):
    (tmp_path / "tidy").mkdir()
    (tmp_path / "tidy/SKILL.md").write_text("---\nname: tidy\ndescription: Tidy up\n---\nTidy.")

    def offered(leader, tools):
        options = {
            "model": leader,
            "tools": tools,
            "db": InMemoryDb(),
            "enable_agentic_memory": True,
            "enable_agentic_state": True,
            "knowledge_retriever": lambda query, **_: [],
            "read_chat_history": True,
            "search_past_sessions": True,
            "skills": Skills([LocalSkills(str(tmp_path))]),
            "telemetry": False,
        }
        members = [Agent(name="Lawyer", telemetry=False)]
        team = {"members": members, "mode": mode, "get_member_information_tool": True}
        model.reset()
        model.default = ANSWER
        runner(Team(**team, **options) if mode else Agent(**options))
        return set(model.requests[0].tool_names)

    plain = OpenAIChat(id="scripted")
    routed = offered(route_tools(plain, SELECTOR), [*functions(ran), CalculatorTools()])
    own = offered(plain, [])
    assert len(own) > MAX_TOOLS
    assert routed >= {*own, "get_weather", SEARCH}
    assert len(routed - own) <= MAX_TOOLS + 1


def test_a_call_is_still_required_after_a_search(model, ran):
    model.script(call(SEARCH, query=COMMIT), ANSWER)
    run(agent_of(functions(ran), tool_choice="required"))
    assert model.requests[1].body["tool_choice"] == "required"


@pytest.mark.parametrize("count", [0, 3])
def test_a_small_catalog_is_sent_as_it_is(model, ran, count):
    model.script(ANSWER)
    run(agent_of(functions(ran)[:count]))
    assert model.requests[0].tool_names == sorted(NAMES[:count])


def test_the_users_own_tool_keeps_the_search_tools_name(model, ran):
    model.script(call(SEARCH), ANSWER)
    run(agent_of([*functions(ran), function(SEARCH, "Find hammers and saws", ran)]))
    assert ran == [SEARCH]


def test_what_is_not_a_model_is_refused():
    with pytest.raises(InputError, match="got Agent"):
        route_tools(Agent(telemetry=False))


def test_the_selector_reads_the_whole_step(model, ran):
    model.script(*TALKATIVE)
    agent = Agent(
        model=route_tools(OpenAIChat(id="scripted"), selector := Watched()),
        tools=functions(ran),
        system_message=SYSTEM,
        db=InMemoryDb(),
        add_history_to_context=True,
        telemetry=False,
    )
    agent.run(WEATHER)
    agent.run("yes")
    selector.assert_read_the_whole_step()
