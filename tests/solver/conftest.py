import http.server
import threading

import pytest

from tests.support.llm_server import LLMServer


@pytest.fixture(scope="session")
def server():
    with LLMServer() as scripted:
        yield scripted


@pytest.fixture
def site():
    """A loopback server. It keeps each request in `seen`, and answers with `status` and `body`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self)
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.status, server.body = [], 200, b"hello"
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
