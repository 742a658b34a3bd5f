import json
import traceback
from urllib.parse import parse_qsl, urlsplit

import pytest

from agent_tool_router import InputError
from agent_tool_router.solver.errors import SearchError
from agent_tool_router.solver.search import serpapi

KEY = "serp-0123456789"


def test_results_become_text(site):
    results = [{"title": "Tides", "link": "docs/v2", "snippet": "GET /v2/tide"}, {"title": "Bare"}]
    site.body = json.dumps({"organic_results": results}).encode()
    assert serpapi(KEY, url=site.url)("tides & q=API") == "Tides\ndocs/v2\nGET /v2/tide\n\nBare"
    sent = dict(parse_qsl(urlsplit(site.seen[0].path).query))
    assert sent == {"engine": "google", "q": "tides & q=API", "api_key": KEY}


def test_finding_nothing_is_no_error(site):
    site.body = b'{"error": "no results"}'
    assert serpapi(KEY, url=site.url)("tides") == ""


@pytest.mark.parametrize(
    ("status", "body", "path", "message"),
    [
        (401, f'{{"error": "bad key {KEY}"}}', "", r"HTTP 401: bad key \[SERPAPI_API_KEY\]"),
        (502, "<html>", "", "HTTP 502, and the reply is not a search result"),
        (200, "[]", "", "not a search result"),
        (200, "{}", "/a space", "control characters"),
    ],
)
def test_a_failure_is_explained_without_the_key(site, status, body, path, message):
    site.status, site.body = status, body.encode()
    with pytest.raises(SearchError, match=message) as caught:
        serpapi(KEY, url=site.url + path)("tides")
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_key_is_required(monkeypatch):
    monkeypatch.delenv("SERPAPI_API_KEY", raising=False)
    with pytest.raises(InputError, match="SERPAPI_API_KEY"):
        serpapi()


def test_the_environments_key_goes_to_no_other_address(site, monkeypatch):
    monkeypatch.setenv("SERPAPI_API_KEY", KEY)
    assert callable(serpapi())
    with pytest.raises(InputError, match="pass api_key for this url"):
        serpapi(url=site.url)
