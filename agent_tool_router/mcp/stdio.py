"""Start a server as a child process."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from mcp import StdioServerParameters, stdio_client

from agent_tool_router.mcp.config import StdioServer
from agent_tool_router.mcp.failures import UnusableServerError


def spawn(config: StdioServer) -> Any:
    """The SDK's transport, with the server run by the keeper."""
    if config.cwd and not os.path.isdir(config.cwd):
        raise UnusableServerError("cannot be started: its 'cwd' is not a folder")
    line = [config.command, *config.args]
    # On Windows the SDK puts a child in a job, which ends with this process.
    if sys.platform != "win32":
        command = config.command
        located = os.path.join(config.cwd or "", command) if os.sep in command else command
        if shutil.which(located, path=config.env.get("PATH")) is None:
            raise UnusableServerError(
                "cannot be started: its 'command' is not found or not executable"
            )
        keeper = str(Path(__file__).with_name("keeper.py"))
        line = [sys.executable, "-I", "-S", keeper, str(os.getpid()), config.name, *line]
    # The SDK adds only variables such as PATH and HOME to `env`.
    parameters = StdioServerParameters(
        command=line[0], args=line[1:], env=dict(config.env), cwd=config.cwd
    )
    return stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr)
