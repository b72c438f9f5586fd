"""The `events review` stage."""

import getpass
import os
import sys
import tempfile
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

from ....storage.catalog import Catalog
from ....storage.files import Location
from ....tasks.events.review.desk import Desk
from ....tasks.events.review.server import ReviewServer
from ....tasks.events.settings import ReviewSettings
from ...console import note, output


def review(results: Location, **options: Any) -> None:
    """Serve the review page of a catalog until interrupted. Options are those of `ReviewSettings`."""
    settings = ReviewSettings.parse(**options)
    with (
        review_server(results, **options) as server,
        tempfile.NamedTemporaryFile("w", suffix=".html") as link,
    ):
        port = server.server_port
        output.print(server.url, soft_wrap=True)
        note(
            f"Open this address; anyone who has it can save reviews as {server.desk.reviewer}. Ctrl+C stops."
        )
        note(f"From another computer, first run: ssh -L {port}:127.0.0.1:{port} THIS_HOST")
        if settings.browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
            # Other users can read a browser's command line, so the token travels in a private file.
            link.write(f'<meta http-equiv="refresh" content="0; url={server.url}">')
            link.flush()
            webbrowser.open(f"file://{link.name}")
        with suppress(KeyboardInterrupt):
            Event().wait()


@contextmanager
def review_server(results: Location, **options: Any) -> Iterator[ReviewServer]:
    """Serve the page in the background for the length of a `with` block, as from a notebook."""
    settings = ReviewSettings.parse(**options)
    desk = Desk(Catalog.open(results), settings.reviewer or getpass.getuser())
    with ReviewServer(desk, settings.port) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
