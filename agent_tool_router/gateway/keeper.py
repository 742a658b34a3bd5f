"""Run a server, and end its process group once it or the gateway is gone.

    python -I -S keeper.py GATEWAY_PID COMMAND [ARGUMENT ...]

A gateway that is killed outright cannot clean up, and not every server ends with its input. This
script leads the group that the SDK makes for a child. It is not in the path of any message.
"""

import os
import signal
import subprocess
import sys
import threading
import time

_POLL_SECONDS = 0.25
_SERVER_GRACE_SECONDS, _LEFTOVER_GRACE_SECONDS = 2.0, 0.2


def keep(gateway: int, command: list[str]) -> None:
    # A handler, since the server would inherit SIG_IGN.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"an MCP server cannot be run: {error.strerror}")
    # Held open here, the pipes would hide the server's end from the gateway.
    os.close(0)
    os.close(1)
    waiter = threading.Thread(target=server.wait, daemon=True)
    waiter.start()
    while waiter.is_alive() and os.getppid() == gateway:
        waiter.join(_POLL_SECONDS)
    os.killpg(os.getpid(), signal.SIGTERM)
    waiter.join(_SERVER_GRACE_SECONDS)
    time.sleep(_LEFTOVER_GRACE_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    keep(int(sys.argv[1]), sys.argv[2:])
