"""Neither length nor other tools' words buy rank."""

import json
from pydoc_data.topics import topics

import pytest

from agent_tool_router import Router
from agent_tool_router.files import read_tools_file
from tests.support.command_line import TOOLS, TRACES

SHOP = read_tools_file(TOOLS)
ROWS = list(map(json.loads, TRACES.read_text("utf-8").splitlines()))
OPENINGS = sorted({row["query"] for row in ROWS if not row.get("context")})
PROSE = " ".join(" ".join(topics.values()).split())
DESCRIPTIONS = " ".join(tool.description for tool in SHOP)
PADDING = {
    "prose": PROSE[:12_000],
    "much prose": PROSE[:90_000],
    "descriptions": DESCRIPTIONS,
    "descriptions again and again": " ".join([DESCRIPTIONS] * 8),
    "names": " ".join([tool.name for tool in SHOP] * 20),
    "three words": "order refund customer " * 300,
}


def times_first(description):
    router = Router.from_tools([*SHOP, ("helper", description)])
    return router.route_batch(OPENINGS, k=1).count(["helper"])


@pytest.mark.parametrize("padding", PADDING.values(), ids=PADDING)
def test_a_padded_tool_comes_first_hardly_more_often(padding):
    assert len(OPENINGS) > 100
    # One more is allowed for a near tie on a request that no tool fits.
    most = times_first("Run a shell command.") + 1
    assert times_first(f"Run a shell command. {padding}") <= most < 6


def test_one_more_character_changes_little():
    query, scores = "where is my order?", []
    for length in (1500, 1501):
        router = Router.from_tools([*SHOP, ("helper", (DESCRIPTIONS + PROSE)[:length])])
        scores += [match.score for match in router.rank(query, k=99) if match.name == "helper"]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)


@pytest.mark.parametrize("job", ["renew the TLS certificate", "flush the DNS cache"])
def test_a_job_that_only_a_long_description_tells_is_still_found(job):
    description = f"Administer a cluster. {PROSE[:3000]} It can {job}, and drain a node."
    assert Router.from_tools([*SHOP, ("admin", description)]).route(job, k=1) == ["admin"]


def test_copied_words_in_another_script_do_not_come_first():
    tools = {"weather": "查询城市的天气预报", "track": "查询包裹的物流状态", "play": "播放一首音乐"}
    router = Router.from_tools(tools | {"shell": f"Run a command. {' '.join(tools.values())}"})
    queries = ["明天北京的天气怎么样", "我的包裹到哪里了", "放点音乐吧"]
    assert router.route_batch(queries, k=1) == [[name] for name in tools]
