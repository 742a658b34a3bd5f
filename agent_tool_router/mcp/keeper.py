"""Run a server, pass on its output, and end its process group once it or its client is gone.

    python -I -S keeper.py CLIENT_PID SERVER_NAME COMMAND [ARGUMENT ...]

A killed client cannot clean up, and not every server exits when its stdin closes. This script is
the leader of the process group that the SDK creates for a child.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable

_POLL_SECONDS = 0.25
_SERVER_GRACE_SECONDS, _LEFTOVER_GRACE_SECONDS = 2.0, 0.2


def keep(client: int, name: str, command: list[str]) -> None:
    sys.path.append(os.path.dirname(__file__))  # The package is too slow to import.
    from lines import bounded_lines  # type: ignore[import-not-found]

    # A no-op handler rather than SIG_IGN, which the server would inherit.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        server = subprocess.Popen(command, stdout=subprocess.PIPE)
    except OSError as error:
        sys.exit(f"server {name!r} cannot be run: {error.strerror}")
    os.close(0)  # Otherwise the client would not get a broken pipe when the server exits.
    relay = threading.Thread(target=_relay, args=[bounded_lines(server.stdout, name)], daemon=True)
    waiter = threading.Thread(target=server.wait, daemon=True)
    relay.start()
    waiter.start()
    while waiter.is_alive() and os.getppid() == client:
        waiter.join(_POLL_SECONDS)
    os.killpg(os.getpid(), signal.SIGTERM)
    waiter.join(_SERVER_GRACE_SECONDS)
    relay.join(_SERVER_GRACE_SECONDS)
    time.sleep(_LEFTOVER_GRACE_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


def _relay(lines: Iterable[bytes]) -> None:
    with contextlib.suppress(BrokenPipeError), open(1, "wb") as output:
        for line in lines:
            output.write(line)
            output.flush()


if __name__ == "__main__":
    keep(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
