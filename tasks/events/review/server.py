"""The review page's web server: on loopback only and, since login nodes are shared, behind a token.

The token is in the address's fragment and travels in a header. A cookie would also be sent to other users'
servers on the same host, because cookies ignore ports.
"""

import json
import secrets
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ....storage.catalog import ReviewConflictError
from ....storage.errors import InputError
from .desk import Desk, Place, Review, View

MAX_BODY_BYTES = 20_000_000
_ASSETS = Path(__file__).with_name("assets")
_FILES = {
    "/": _ASSETS / "review.html",
    "/page.css": Path(__file__).parents[2] / "report" / "assets" / "page.css",
    "/plotly.js": Path(str(files("plotly") / "package_data" / "plotly.min.js")),
    **{f"/{path.name}": path for path in _ASSETS.iterdir()},
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data: blob:; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class ReviewServer(ThreadingHTTPServer):
    def __init__(self, desk: Desk, port: int) -> None:
        self.desk, self.token = desk, secrets.token_urlsafe(32)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"Port {port} cannot be used ({error.strerror}). Choose another --port."
            ) from None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/#token={self.token}"


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer  # pyright: ignore[reportIncompatibleVariableOverride]
    timeout = 30

    def do_GET(self) -> None:
        address, desk = urlsplit(self.path), self.server.desk
        if file := _FILES.get(address.path):  # the page's code, which holds no data
            return self._send(HTTPStatus.OK, file.read_bytes(), _TYPES[file.suffix])
        query = dict(parse_qsl(address.query))
        answers = {
            "/api/shots": desk.shots,
            "/api/labels": lambda: desk.labels(Place.parse(**query)),
            "/api/panels": lambda: desk.panels(View.parse(**query)),
        }
        self._answer(answers.get(address.path))

    def do_POST(self) -> None:
        self._answer(self._save if self.path == "/api/review" else None)

    def _save(self) -> Any:
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 < length <= MAX_BODY_BYTES:
                raise InputError("A review must be between 1 byte and 20 MB.")
            review = Review.parse(**json.loads(self.rfile.read(length)))
        except ValueError, TypeError:
            raise InputError("The request is not a JSON object.") from None
        return self.server.desk.save(review)

    def _answer(self, produce: Callable[[], Any] | None) -> None:
        offered = self.headers.get("Authorization", "").encode()
        if not secrets.compare_digest(offered, f"Bearer {self.server.token}".encode()):
            status, body = (
                HTTPStatus.FORBIDDEN,
                {"error": "Open the whole address that `events review` printed."},
            )
        elif produce is None:
            status, body = HTTPStatus.NOT_FOUND, {"error": "There is no such page."}
        else:
            try:
                status, body = HTTPStatus.OK, produce()
            except ReviewConflictError as error:
                status, body = HTTPStatus.CONFLICT, {"error": str(error)}
            except InputError as error:
                status, body = HTTPStatus.BAD_REQUEST, {"error": str(error)}
            except OSError as error:
                status, body = HTTPStatus.INTERNAL_SERVER_ERROR, {"error": f"{error}. Check the disk."}
        self._send(status, json.dumps(body, allow_nan=False).encode(), "application/json")

    def _send(self, status: HTTPStatus, content: bytes, kind: str) -> None:
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(content))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line each."""
