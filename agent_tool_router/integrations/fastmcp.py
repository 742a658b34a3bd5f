"""FastMCP: a search transform for a server."""

# ruff: noqa: E402

from collections.abc import Sequence
from typing import Annotated, Any

from agent_tool_router.common.arguments import check_count
from agent_tool_router.errors import import_extra
from agent_tool_router.selector import Selector
from agent_tool_router.selector.selector import selector_or_default

import_extra("fastmcp", "fastmcp")

from fastmcp import Context
from fastmcp.server.transforms.search.base import BaseSearchTransform
from fastmcp.tools import Tool


class ToolRouterTransform(BaseSearchTransform):
    """Lists `search_tools` and `call_tool` in place of a server's tools.

    `options` are those of FastMCP's own search transforms, such as `max_results`.
    """

    def __init__(self, selector: Selector | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.selector = selector_or_default(selector)
        check_count(self._max_results, "max_results", least=1)

    def _make_search_tool(self) -> Tool:
        async def search(
            query: Annotated[str, "What you need to do, in plain words."], ctx: Context
        ) -> str | list[dict[str, Any]]:
            found = await self._search(await self._get_visible_tools(ctx), query)
            rendered: str | list[dict[str, Any]] = await self._render_results(found)
            return rendered

        description = (
            "Find this server's tools for a task. Returns their definitions, best first; "
            f"run one with {self._call_tool_name}."
        )
        return Tool.from_function(search, name=self._search_tool_name, description=description)

    async def _search(self, tools: Sequence[Tool], query: str) -> Sequence[Tool]:
        return await self.selector.asearch(query, tools, self._max_results)
