"""Find an outside API's current documentation."""

import http.client
import json
import os
import urllib.error
import urllib.request
from collections.abc import Callable
from urllib.parse import urlencode

from agent_tool_router.errors import InputError
from agent_tool_router.solver.errors import SearchError
from agent_tool_router.solver.execution import hide_keys

Search = Callable[[str], str]
"""Takes a query that the LLM wrote, and returns text for it to read."""

KEY_VARIABLE = "SERPAPI_API_KEY"
_URL = "https://serpapi.com/search.json"
_RESULTS, _SECONDS, _MAX_BYTES = 8, 60, 5_000_000


def serpapi(api_key: str | None = None, *, url: str = _URL) -> Search:
    """A search that returns the title, address and snippet of Google's first results."""
    # The environment's key is SerpAPI's, and goes to no other address.
    at_serpapi = url.startswith("https://serpapi.com/")
    if api_key is None and at_serpapi:
        api_key = os.environ.get(KEY_VARIABLE)
    if not (key := (api_key or "").strip()):
        remedy = f"set {KEY_VARIABLE}" if at_serpapi else "pass api_key for this url"
        raise InputError(f"a SerpAPI search needs a key: {remedy}")

    def search(query: str) -> str:
        try:
            found = _fetch(f"{url}?{urlencode({'engine': 'google', 'q': query, 'api_key': key})}")
        except (OSError, ValueError, http.client.HTTPException) as error:
            # SerpAPI takes the key in the address, which an error can repeat.
            cause = hide_keys(str(error), {KEY_VARIABLE: key})
            raise SearchError(f"the SerpAPI search failed: {cause:.300}") from None
        return hide_keys(found, {KEY_VARIABLE: key})

    return search


def _fetch(address: str) -> str:
    try:
        response = urllib.request.urlopen(address, timeout=_SECONDS)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        body = response.read(_MAX_BYTES)
    try:
        content = json.loads(body)
        # A search that finds nothing has an "error" too, with status 200.
        if response.status != 200:
            raise ValueError(f"HTTP {response.status}: {content.get('error')}")
        return "\n\n".join(
            "\n".join(result[part] for part in ("title", "link", "snippet") if result.get(part))
            for result in content.get("organic_results", [])[:_RESULTS]
        )
    except (json.JSONDecodeError, AttributeError, TypeError, KeyError):
        raise ValueError(f"HTTP {response.status}, and the reply is not a search result") from None
