from typing import Annotated

from ..settings import ServeSettings
from .options import FLAT


def serve(*, settings: Annotated[ServeSettings, FLAT] = ServeSettings()) -> None:
    """Start the Prefect server, UI, worker and deployments. With PREFECT_API_URL set, use that server."""
    from ..orchestration.server import serve

    serve(**settings.given())
