"""`python -m agent_tool_router.cli`."""

from agent_tool_router.cli import main

main()
