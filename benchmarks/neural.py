"""GAOT-lite on one core, against the same network written with neighbour lists and gathers."""

import time

import numpy as np
import torch
from filament_tracer.tasks.neural.networks.catalogue import build_network
from filament_tracer.tasks.neural.networks.layout import Layout

from ._gathered_gaot import GatheredGAOT
from .harness import Result, timed

GRIDS = {"the study's grid": (48, 81), "a coarse grid": (22, 25), "a prime nz": (30, 37)}


def training_step(model, optimiser, inputs, targets):
    optimiser.zero_grad()
    (model(inputs) - targets).square().mean().backward()
    optimiser.step()


def predict(model, _, inputs, __):
    with torch.no_grad():
        return model(inputs)


def measure(work, quick):
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    batch, repeats = (2, 1) if quick else (16, 2)
    for name, (rows, nz) in list(GRIDS.items())[slice(1, 2) if quick else slice(None)]:
        layout = Layout(2, nz, (0, 0, 1, 1), rng.normal(size=(2, rows, 6)))
        network = build_network("gaot_lite", layout)
        models, optimiser = (
            (network, GatheredGAOT(network, layout)),
            torch.optim.AdamW(network.parameters(), fused=True),
        )
        data = [
            torch.from_numpy(rng.standard_normal((batch, channels, rows, nz), np.float32))
            for channels in (2, 4)
        ]
        torch.testing.assert_close(*(predict(model, None, *data) for model in models), rtol=1e-4, atol=1e-4)
        for job, step in (("training", training_step), ("prediction", predict)):
            ours, peer = (
                min(timed(step, model, optimiser, *data, clock=time.process_time)[0] for _ in range(repeats))
                for model in models
            )
            yield Result(
                f"GAOT-lite {job} on {name} ({rows} × {nz}), per sample, one core",
                1e3 * ours / batch,
                "ms",
                "gather-based, eager",
                1e3 * peer / batch,
                target="2×",
                met=peer >= 2 * ours,
            )
