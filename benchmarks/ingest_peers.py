"""The usual ways to get BOUT++ output into Zarr, and the reading floor, each run as a whole process.

Usage: python ingest_peers.py METHOD RUN OUT FIELDS FRAMES
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
GUARDS = 2
FORK = multiprocessing.get_context("fork")  # the quickest start, so the floor is not overstated


def _codec():
    from numcodecs import Blosc

    return Blosc("lz4", clevel=5, shuffle=Blosc.SHUFFLE)


def xbout(run, out, fields, frames, scheduler="threads"):
    """Keeps the loader's own chunks, which spares it any rechunking."""
    import dask
    import xarray as xr
    from xbout import lazyload, open_boutdataset

    if (run / "BOUT.dmp.0.nc").exists():
        dumps = lazyload.lazy_open_boutdataset(str(run))
    else:
        options = {"keep_xboundaries": False, "keep_yboundaries": False, "lazy_load": False, "info": False}
        dumps = open_boutdataset(run / "BOUT.dmp.nc", chunks={"t": 40}, **options)
    converted = {
        name: (dumps[name][:frames] * dumps[name].conversion).astype("float32").variable for name in fields
    }
    dataset = xr.Dataset({name: (variable.dims, variable.data) for name, variable in converted.items()})
    with dask.config.set(scheduler=scheduler, num_workers=CORES):
        dataset.to_zarr(
            out, mode="w", zarr_format=2, encoding={name: {"compressors": _codec()} for name in fields}
        )


def collect(run, out, fields, frames):
    import zarr
    from boutdata import collect

    store = zarr.open_group(out, mode="w", zarr_format=2)
    for name in fields:
        values = collect(name, path=str(run), tind=[0, frames - 1], xguards=False, info=False)
        values = (values * values.attributes["conversion"]).astype("float32")
        store.create_array(
            name, data=values, chunks=(160, values.shape[1], 1, values.shape[3]), compressors=_codec()
        )


def _decode(piece):
    import h5py

    path, fields, start, stop = piece
    with h5py.File(path, rdcc_nbytes=0 if stop - start < 50 else None) as file:
        for name in fields:
            file[name][start:stop, GUARDS:-GUARDS, GUARDS:-GUARDS]


def _skim(piece):
    path, start, stop = piece
    buffer = bytearray(2**20)
    with path.open("rb", buffering=0) as file:
        for offset in range(start, stop, len(buffer)):
            os.preadv(file.fileno(), [buffer], offset)


def decode(run, out, fields, frames):
    """Reads the interior cells with h5py on every core, and keeps nothing."""
    files = sorted(run.glob("BOUT.dmp*.nc"))
    step = frames if len(files) > 1 else 20
    pieces = [(path, fields, t, min(t + step, frames)) for path in files for t in range(0, frames, step)]
    with ProcessPoolExecutor(CORES, FORK) as pool:
        list(pool.map(_decode, pieces))


def skim(run, out, fields, frames):
    """Reads the files' bytes in order on every core, decoding nothing. It needs the run to hold no others."""
    sizes = {path: path.stat().st_size for path in sorted(run.glob("BOUT.dmp*.nc"))}
    pieces = [
        (path, at, min(at + 2**28, size)) for path, size in sizes.items() for at in range(0, size, 2**28)
    ]
    with ProcessPoolExecutor(CORES, FORK) as pool:
        list(pool.map(_skim, pieces))


METHODS = {
    "xbout": xbout,
    "xbout-processes": partial(xbout, scheduler="processes"),
    "collect": collect,
    "decode": decode,
    "skim": skim,
}

if __name__ == "__main__":
    method, run, out, fields, frames = sys.argv[1:]
    METHODS[method](Path(run), out, fields.split(","), int(frames))
