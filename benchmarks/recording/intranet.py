"""Serve the company's static site on loopback. A form's POST is answered with a receipt."""

import functools
import html
import threading
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit


class Intranet:
    def __init__(self, folder: Path) -> None:
        handler = functools.partial(_Handler, directory=str(folder))
        self._server = _Server(("127.0.0.1", 0), handler)
        self.host = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    receipts = 4100


class _Handler(SimpleHTTPRequestHandler):
    server: _Server

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        if self.headers["Host"] != f"127.0.0.1:{self.server.server_port}":
            self.send_error(HTTPStatus.FORBIDDEN, "Only the intranet can be reached")
            return False
        self.path = urlsplit(self.path).path  # A request to a proxy holds the whole URL.
        return True

    def do_POST(self) -> None:
        form = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(errors="replace")
        fields = "".join(f"<li>{html.escape(f'{k}: {v}')}</li>" for k, v in parse_qsl(form))
        self.server.receipts += 1
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(
            '<title>Received</title><link rel="icon" href="data:,"><h1>Received</h1>'
            f"<p>Your reference is REQ-{self.server.receipts}.</p><ul>{fields}</ul>".encode()
        )

    def log_message(self, format: str, *args: Any) -> None:
        pass
