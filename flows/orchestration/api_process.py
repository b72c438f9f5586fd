"""Prefect's server as a child process: it serves a socket that its parent bound, and ends with its parent."""

import argparse
import asyncio
import gc
import os
import shutil
import socket
import sys
import threading


def _end_with_parent(throwaway: bool) -> None:
    sys.stdin.read()  # returns when the parent closes the pipe, or is killed
    if throwaway:
        shutil.rmtree(os.environ["PREFECT_HOME"], ignore_errors=True)
    os._exit(0)


async def _serve(listener: socket.socket, throwaway: bool) -> None:
    gc.disable()  # start-up allocates much and frees nothing
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    from .busy_retry import BusyRetry

    if throwaway:
        # A database that lives for one command needs today's tables, not the seconds of migrations.
        database = provide_database_interface()
        async with (await database.engine()).begin() as connection:
            for table in database.Base.metadata.tables.values():
                await connection.execute(CreateTable(table))
                for index in table.indexes:
                    if index.unique:  # the others only speed up a large database
                        await connection.execute(CreateIndex(index, if_not_exists=True))
    app = BusyRetry(create_app(ephemeral=throwaway, final=True))
    gc.freeze()
    gc.enable()
    await uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on")).serve([listener])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("descriptor", type=int)
    parser.add_argument("--throwaway", action="store_true")
    options = parser.parse_args()
    threading.Thread(target=_end_with_parent, args=(options.throwaway,), daemon=True).start()
    asyncio.run(_serve(socket.socket(fileno=options.descriptor), options.throwaway))


if __name__ == "__main__":
    main()
