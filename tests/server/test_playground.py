import json

import pytest

from agent_tool_router.ranking.signals import SIGNALS
from agent_tool_router.server import create_app
from tests.support.browser import browser, page  # noqa: F401
from tests.support.serving import serving

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture
def playground(page, client):  # noqa: F811
    page.goto(str(client.base_url))
    return page


def type_request(playground, query):
    playground.get_by_label("Request", exact=True).fill(query)


def paste_tools(playground, text):
    if not playground.locator("#tools").is_visible():
        playground.get_by_text("Try your own tools").click()
    playground.locator("#tools").fill(text)


def test_it_shows_the_ranking_the_signals_and_the_tokens_saved(playground, client):
    answer = client.post("/route", json={"query": "weather in Oslo", "k": 5}).json()
    type_request(playground, "weather in Oslo")
    expect(playground.locator(".name")).to_have_text([tool["name"] for tool in answer["tools"]])
    expect(playground.locator("#saved")).to_have_text(f"{answer['savings']['tokens_saved']:,}")
    expect(playground.locator("#basis")).to_contain_text("all 20 tools")
    best, row = answer["tools"][0], playground.locator("#ranking li").first
    signal, share = max(best["signals"].items(), key=lambda item: item[1])
    expect(row.locator(".shares")).to_contain_text(signal)
    track, segment = row.locator(".track"), row.locator(f".bar [data-signal={signal}]")
    drawn = segment.bounding_box()["width"] / track.bounding_box()["width"]
    assert drawn == pytest.approx(best["score"] * share, abs=0.02)
    type_request(playground, "")
    expect(playground.locator("#empty")).to_be_visible()


def test_every_signal_is_explained_and_hints_have_a_colour(playground):
    script = playground.request.get(f"{playground.url}playground.js").text()
    assert all(f"\n  {signal}: " in script for signal in SIGNALS)
    colours = playground.evaluate(
        """signals => signals.map(signal => {
            const span = document.body.appendChild(document.createElement("span"));
            span.dataset.signal = signal;
            return getComputedStyle(span).getPropertyValue("--signal");
        })""",
        list(SIGNALS),
    )
    assert colours.count(colours[SIGNALS.index("hints")]) == 1


def test_history_context_and_k_are_sent(playground):
    type_request(playground, "find_order")
    expect(playground.locator(".name").first).to_have_text("find_order")
    playground.get_by_role("button", name="Mark called").first.click()
    playground.locator("#called").fill("refu")
    expect(playground.locator("#names option")).to_have_count(1)
    playground.locator("#called").press("Enter")
    expect(playground.locator("#history .unknown")).to_have_text("refu")
    playground.locator("#history .unknown").click()
    playground.get_by_label("Earlier messages").fill("I bought a lamp\nit is broken")
    with playground.expect_request(lambda sent: '"k":2' in (sent.post_data or "")) as caught:
        playground.get_by_label("Tools to return").fill("2")
    assert caught.value.post_data_json == {
        "query": "find_order",
        "k": 2,
        "history": ["find_order"],
        "context": ["I bought a lamp", "it is broken"],
    }
    expect(playground.locator(".name")).to_have_count(2)


def test_tool_text_and_requests_stay_text(playground):
    type_request(playground, MARKUP)
    paste_tools(playground, json.dumps([{"name": MARKUP, "description": MARKUP}]))
    expect(playground.locator(".name")).to_have_text([MARKUP])
    expect(playground.locator(".description")).to_have_text([MARKUP])
    playground.get_by_role("button", name="Mark called").click()
    expect(playground.locator("#history li")).to_have_text([MARKUP])
    paste_tools(playground, json.dumps([{"name": MARKUP}] * 2))
    expect(playground.get_by_role("alert")).to_contain_text(f"duplicate tool name '{MARKUP}'")
    assert playground.locator("img, b").count() == 0


def test_it_says_when_tokens_are_counted_on_names_alone(playground):
    type_request(playground, "weather")
    paste_tools(playground, '[{"name": "get_weather"')
    expect(playground.get_by_role("alert")).to_contain_text("not JSON")
    paste_tools(playground, '[{"name": "get_weather"}, {"name": "send_email"}]')
    expect(playground.locator("#basis")).to_contain_text("all 2 tools, counted on names alone")


def test_it_fits_a_phone(playground):
    playground.set_viewport_size({"width": 360, "height": 740})
    type_request(playground, "weather")
    paste_tools(playground, json.dumps([{"name": "w" * 200, "description": "d" * 500}]))
    expect(playground.locator(".name")).to_have_count(1)
    playground.get_by_role("button", name="Mark called").click()
    assert playground.evaluate("document.documentElement.scrollWidth") == 360


def test_it_asks_for_the_token(page, served_router):  # noqa: F811
    with serving(create_app(served_router, token="secret")) as client:
        page.goto(str(client.base_url))
        type_request(page, "get_weather")
        expect(page.get_by_role("alert")).to_contain_text("token")
        page.get_by_label("Token").fill("secret")
        expect(page.locator(".name").first).to_have_text("get_weather")
