"""`python -m agent_tool_router`."""

from agent_tool_router.cli import main

main()
