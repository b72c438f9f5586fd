import runpy
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from filament_tracer.tasks.neural.networks.catalogue import build_network  # noqa: E402
from filament_tracer.tasks.neural.networks.layout import Layout  # noqa: E402
from filament_tracer.tasks.neural.options import RESIDUAL, TITLES  # noqa: E402

pytestmark = pytest.mark.training

GRIDS = [(48, 81), (22, 25), (5, 13), (1, 2), (61, 64)]


def layout(rows, nz, inputs=2, plates=(0, 0, 1, 1)):
    return Layout(inputs, nz, plates, np.random.default_rng(0).normal(size=(2, rows, 6)))


def planes(rows, nz, channels=2):
    return torch.from_numpy(np.random.default_rng(1).normal(size=(3, channels, rows, nz)).astype("f4"))


def jolted(network):
    """Parts that start at zero would hide their faults."""
    generator = torch.Generator().manual_seed(2)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn(parameter.shape, generator=generator)
    return network


@pytest.mark.parametrize(
    ("name", "published"),
    [("cnn_small", 84e3), ("cnn_large", 733e3), ("unet", 641e3), ("vit", 2.75e6), ("gaot_lite", 2.25e6)],
)
def test_sizes_are_within_a_tenth_of_the_studys(name, published):
    grid = layout(48, 81) if name == "gaot_lite" else layout(48, 81, 3, (0, 0, 0, 1, 1, 1))
    assert sum(p.numel() for p in build_network(name, grid).parameters()) == pytest.approx(published, rel=0.1)


def test_the_latent_grid_is_the_studys():
    assert build_network("gaot_lite", layout(48, 81), "small").grid.shape == (12, 27)


@pytest.mark.parametrize("name", TITLES)
@pytest.mark.parametrize(("rows", "nz"), GRIDS)
def test_every_network_fits_any_grid_and_uses_all_its_weights(name, rows, nz):
    network = jolted(build_network(name, layout(rows, nz), "small"))
    output = network(planes(rows, nz, 6 if name == RESIDUAL else 2))
    assert output.shape == (3, 4, rows, nz)
    output.square().mean().backward()
    assert all(p.grad.isfinite().all() for p in network.parameters())


@pytest.mark.parametrize(("rows", "nz"), GRIDS[:3])
def test_gaot_is_equivariant_to_rolls_by_its_latent_stride(rows, nz):
    network, inputs = jolted(build_network("gaot_lite", layout(rows, nz), "small")), planes(rows, nz)
    stride = network.grid.stride[1]

    def error(cells):
        expected = network(inputs).roll(cells, -1)
        return (network(inputs.roll(cells, -1)) - expected).abs().max() / expected.std()

    assert max(error(stride), error(-2 * stride)) < 1e-4
    assert stride == 1 or error(1) > 0.01


@pytest.mark.parametrize("name", ["cnn_small", RESIDUAL])
def test_convolutions_are_equivariant_to_any_roll(name):
    network = jolted(build_network(name, layout(6, 7), "small"))
    inputs = planes(6, 7, 6 if name == RESIDUAL else 2)
    assert torch.allclose(network(inputs.roll(2, -1)), network(inputs).roll(2, -1), atol=1e-5)


def test_the_residual_starts_as_exactly_ridge():
    inputs = planes(6, 7, 6)
    assert torch.equal(build_network(RESIDUAL, layout(6, 7))(inputs), inputs[:, 2:])


@pytest.mark.parametrize(("rows", "nz"), GRIDS[:4])
def test_gaot_equals_the_gather_based_version_in_outputs_and_gradients(rows, nz):
    gathered = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "_gathered_gaot.py")["GatheredGAOT"]
    grid = layout(rows, nz, plates=(1, 0, 1))
    network, inputs = jolted(build_network("gaot_lite", grid, "small")), planes(rows, nz)
    outputs = [model(inputs) for model in (network, gathered(network, grid))]
    gradients = [torch.autograd.grad(output.square().mean(), network.parameters()) for output in outputs]
    for ours, plain in (
        outputs,
        map(torch.nn.utils.parameters_to_vector, ([g.contiguous() for g in each] for each in gradients)),
    ):
        assert (ours - plain).norm() < 1e-4 * plain.norm()
    with torch.no_grad():  # which takes the fused attention
        assert (network(inputs) - outputs[1]).norm() < 1e-4 * outputs[1].norm()


def test_gaot_compiles_as_one_graph_and_runs_in_bf16():
    network, inputs = build_network("gaot_lite", layout(8, 9), "small"), planes(8, 9)
    expected = network(inputs)
    with torch.autocast("cpu", torch.bfloat16):
        output = torch.compile(network, fullgraph=True, backend="eager")(inputs)
    output.float().square().mean().backward()
    assert (output - expected).norm() < 0.05 * expected.norm()
