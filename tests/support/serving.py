"""Real servers on loopback."""

import contextlib
import re
import signal
import subprocess
import sys
import threading

import httpx

from agent_tool_router.http_guard import listen, url_of
from agent_tool_router.http_guard.serving import make_server


def client_of(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False)


@contextlib.contextmanager
def serving(app):
    """A client of this ASGI app, which uvicorn serves from a thread."""
    server = make_server(app)
    with listen("127.0.0.1", 0) as listener, client_of(url_of(listener)) as client:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def started(*arguments):
    """A client of the server that Python starts with these arguments, and a list of its output.

    The server is stopped as by Ctrl+C, and only then is the list complete.
    """
    output = []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, *map(str, arguments)], **pipes) as process:
        try:
            for line in process.stdout:
                output.append(line)
                if announced := re.match(r"Serving .*(http://\S+)", line):
                    break
            else:
                raise AssertionError("".join(output))
            with client_of(announced[1]) as client:
                yield client, output
        finally:
            process.send_signal(signal.SIGINT)
            output += process.stdout
