"""The forecaster: a GRU reads the history, a gated Neural ODE advances it, and a head reads the result."""

import logging
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from .inputs import INPUT_GREENWALD, INPUT_TEMPERATURE, INPUTS

HIDDEN, LATENT, WIDTH = 32, 16, 32
RK4_STEPS = 4


class Forecaster(nn.Module):
    def __init__(self, ode: bool = True, gated: bool = True) -> None:
        super().__init__()
        self.ode, self.gated = ode, gated
        self.encoder = nn.GRU(INPUTS, HIDDEN, batch_first=True)
        self.start = nn.Linear(HIDDEN, LATENT)
        # F and G side by side: the first WIDTH units are F's, the rest G's.
        self.expand = nn.Linear(LATENT, 2 * WIDTH)
        self.contract = nn.Linear(2 * WIDTH, LATENT)
        self.head = nn.Linear(LATENT, 4)
        self.gate_slopes = nn.Parameter(torch.full((2,), -1.0))
        self.gate_bias = nn.Parameter(torch.zeros(1))
        self.centre = nn.Buffer(torch.zeros(INPUTS))
        self.scale = nn.Buffer(torch.ones(INPUTS))
        self.gate_thresholds = nn.Buffer(torch.zeros(2))
        self.gate_widths = nn.Buffer(torch.ones(2))
        self.calibration = nn.Buffer(torch.tensor([1.0, 0.0]))

    def encode(self, inputs: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(shot, cycle, INPUTS) to each cycle's memory, and the state to continue from."""
        standard = (inputs - self.centre) / self.scale
        return self.encoder(torch.where(standard.isnan(), 0, standard), state)

    def gate(self, inputs: Tensor) -> Tensor:
        """Rises with the Greenwald fraction and falls with temperature, whatever the weights."""
        drive = torch.stack([inputs[:, INPUT_GREENWALD], -inputs[:, INPUT_TEMPERATURE]], 1)
        slopes = nn.functional.softplus(self.gate_slopes) / self.gate_widths
        return torch.sigmoid(((drive - self.gate_thresholds) * slopes).sum(1, keepdim=True) + self.gate_bias)

    def advance(self, latent: Tensor, gate: Tensor) -> Tensor:
        """Integrate dz/dτ = F(z) + gate · G(z) across the horizon, τ from 0 to 1."""
        mix = torch.cat([torch.ones_like(gate).expand(-1, WIDTH), gate.expand(-1, WIDTH)], 1)

        def slope(z: Tensor) -> Tensor:
            return self.contract(torch.tanh(self.expand(z)) * mix)

        h = 1 / RK4_STEPS
        for _ in range(RK4_STEPS):
            k1 = slope(latent)
            k2 = slope(latent + h / 2 * k1)
            k3 = slope(latent + h / 2 * k2)
            k4 = slope(latent + h * k3)
            latent = latent + h / 6 * (k1 + 2 * (k2 + k3) + k4)
        return latent

    def forecast(self, memory: Tensor, inputs: Tensor) -> Tensor:
        """Per cycle: the worsening logit, then the three standardised areas at the horizon."""
        latent = self.start(memory)
        if self.ode:
            gate = self.gate(inputs) if self.gated else torch.ones_like(latent[:, :1])
            latent = self.advance(latent, gate)
        return self.head(latent)

    def risk(self, memory: Tensor, inputs: Tensor) -> Tensor:
        return torch.sigmoid(self.forecast(memory, inputs)[:, 0] * self.calibration[0] + self.calibration[1])

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One shot's (cycle, INPUTS), continued from `state`, to its risks and the next state."""
        memory, state = self.encode(inputs[None], state)
        return self.risk(memory[0], inputs), state


def initial_state() -> Tensor:
    return torch.zeros(1, 1, HIDDEN)


def export_step(network: Forecaster) -> bytes:
    """`forward` for one cycle, as an ONNX graph."""
    names: dict[str, Any] = {"input_names": ["inputs", "state"], "output_names": ["risk", "next_state"]}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(), (torch.zeros(1, INPUTS), initial_state()), dynamo=True, verbose=False, **names
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, which hold this installation's paths
    return program.model_proto.SerializeToString()
