"""What every integration needs."""

import copy
import functools
from typing import Any

from agent_tool_router.errors import InputError
from agent_tool_router.selector import SEARCH_TOOL, Selector

_default_selector = functools.cache(Selector)


def selector_or_default(selector: Selector | None) -> Selector:
    """The default is shared, so that an agent made for each request does not index tools anew."""
    if selector is None:
        return _default_selector()
    if not isinstance(selector, Selector):
        raise InputError(
            f"selector must be a Selector, got {type(selector).__name__}; "
            "a router goes in as Selector(router)"
        )
    return selector


def search_schema() -> dict[str, Any]:
    """A copy, since frameworks edit schemas in place."""
    return copy.deepcopy(dict(SEARCH_TOOL.parameters))
