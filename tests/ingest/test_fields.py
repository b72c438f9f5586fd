"""Derived fields, ions, heat flux, and values that are not finite."""

import h5py
import numpy as np
import pytest
from filament_tracer.flows import InputError
from filament_tracer.storage.bout.options import read_options
from ingest_support import (
    OMEGA,
    RANKS,
    SPEED,
    SQUASHED,
    TNORM,
    assert_holds,
    encoded,
    mentions,
    unit,
    whole,
)

FLOWS = ("efe_tot_ylow", "efi_tot_ylow")


@pytest.mark.parametrize("conversions", [True, False])
def test_temperatures_and_velocity_are_derived_as_hermes_does(ingest, conversions):
    def values(name, t, x, y, z):
        return encoded(name, t, x, y, z) - 3 * (x == (0 if name[0] == "P" else 1))

    options = "[e]\ndensity_floor = 0.5\n[t+]\nAA = 2 * he:AA - 5\ncharge = 1\n[he]\nAA = 2^2\n"
    case = SQUASHED.but(
        fields=("Ne", "Pe", "Nt+", "Pt+", "NVt+"), values=values, options=options, conversions=conversions
    )
    corpus, raw = ingest(case), case.normalised
    ne, ni = np.maximum(raw("Ne"), 0), np.maximum(raw("Nt+"), 0)
    ne, ni = ne + 0.5 * np.exp(-ne / 0.5), ni + 1e-7 * np.exp(-ni / 1e-7)
    np.testing.assert_allclose(whole(corpus, "Te"), TNORM * np.maximum(raw("Pe"), 0) / ne, rtol=1e-6)
    np.testing.assert_allclose(whole(corpus, "Ti"), TNORM * np.maximum(raw("Pt+"), 0) / ni, rtol=1e-6)
    np.testing.assert_allclose(whole(corpus, "Vi"), SPEED * raw("NVt+") / (3 * ni), rtol=1e-6)
    np.testing.assert_allclose(whole(corpus, "NVi"), case.expected("NVt+"), rtol=1e-6)
    assert corpus.geometry.ion_mass == pytest.approx(3 * 1.67262e-27, rel=1e-5, abs=0)


def test_the_densest_ion_is_the_default(ingest):
    def values(name, *cell):
        return encoded(name, *cell) * {"Nd": 100, "Nhe+2": 10}.get(name, 1)

    case = SQUASHED.but(fields=("Ne", "Nd", "Td", "Nd+", "Td+", "Nhe+2", "The+2"), values=values, options="")
    corpus = ingest(case)
    np.testing.assert_array_equal(whole(corpus, "Ti"), case.expected("The+2"))
    assert mentions(corpus, "those of he+2, among d+, he+2")
    np.testing.assert_array_equal(whole(ingest(case, ion="D+"), "Ti"), case.expected("Td+"))
    with pytest.raises(InputError, match=r"has no ion d; it has d\+, he\+2"):
        ingest(case, ion="d")


def test_the_main_ion_is_not_guessed_without_its_density(ingest):
    case = SQUASHED.but(fields=("Ne", "Td+", "Nc+", "Tc+"), options="")
    with pytest.raises(InputError, match=r"not Nd.*--ion"):
        ingest(case)
    np.testing.assert_array_equal(whole(ingest(case, ion="d+"), "Ti"), case.expected("Td+"))


@pytest.mark.parametrize(("ion", "options"), [("D+", ""), ("He++", ""), ("main", "[main]\ncharge = 2\n")])
def test_an_ion_may_have_any_name(ingest, ion, options):
    case = SQUASHED.but(fields=("Ne", f"P{ion}"), options=options)
    density = case.normalised("Ne") / (1 if ion == "D+" else 2)
    np.testing.assert_allclose(whole(ingest(case), "Ti"), TNORM * case.normalised(f"P{ion}") / density, 1e-6)


def test_values_that_xhermes_converted_are_not_converted_again(ingest, tmp_path):
    case = SQUASHED.but(fields=("Ne", "Pe", "phi"), options="[e]\ndensity_floor = 0.5\n")
    run, usual = case.write(tmp_path / "run"), ingest(case, out="usual")
    with h5py.File(run / "BOUT.dmp.nc", "r+") as file:
        for name, scale in {"t_array": 1 / OMEGA, **{name: unit(name) for name in case.fields}}.items():
            file[name][...] *= scale
            file[name].attrs["units_type"] = "SI"
    corpus = ingest(run)
    assert_holds(corpus, case)
    np.testing.assert_allclose(whole(corpus, "Te"), whole(usual, "Te"), 1e-6)


def test_an_unknown_ion_mass_is_said_and_derives_no_velocity(ingest):
    corpus = ingest(SQUASHED.but(fields=("Ne", "NVi"), options=""))
    assert corpus.fields == ("Ne", "NVi") and mentions(corpus, "i:AA=VALUE")


@pytest.mark.parametrize(("ranks", "negative"), [(None, ()), ((1, 8), ("J",)), (None, ("J", "dx"))])
def test_heat_flux_is_positive_toward_each_plate_and_in_the_plates_frame(ingest, ranks, negative):
    case = RANKS.but(ranks=ranks, change_grid=lambda grid: grid | {name: -grid[name] for name in negative})
    planes = {name: values[2:-2] for name, values in case.planes.items()}
    root = np.sqrt(planes["g_22"])
    area = planes["dx"] * RANKS.dz * (planes["J"] + np.roll(planes["J"], 1, 1)) / (root + np.roll(root, 1, 1))

    def flux(t, x, y, z):
        return 1e6 * (2 + x + np.cos(5 * (z * RANKS.dz - planes["zShift"][x, y]) + t))

    def values(name, t, x, y, z):
        if name not in FLOWS:
            return encoded(name, t, x, y, z)
        watts = (0.7 if name == FLOWS[0] else 0.3) * flux(t, x, y, z) * area[x, y] * np.sign(y - 3.5)
        return np.where(y == 0, np.inf, watts / unit(name))

    case = case.but(fields=("Ne", "Te", "Pi", "Vi", *FLOWS), values=values)
    corpus = ingest(case, planes="plates-and-midplane")
    np.testing.assert_allclose(
        whole(corpus, "q"), flux(*np.ix_(range(6), range(8), [0, 7], range(9))), rtol=1e-5
    )
    assert not corpus.q_is_proxy and "last interior face" in corpus.origins["q"]
    assert ingest(case, heat_flux="proxy", out="proxy").q_is_proxy


def test_the_proxy_is_labelled(ingest):
    case = SQUASHED.but(
        fields=("Ne", "Pe", "Pi", "Vi"), values=lambda n, *c: encoded(n, *c) - 4 * (n == "Vi")
    )
    corpus, si = ingest(case), case.expected
    np.testing.assert_allclose(
        whole(corpus, "q"), ((si("Pe") + si("Pi")) * abs(si("Vi")))[:, :, [0, 7]], 1e-6
    )
    assert corpus.q_is_proxy and mentions(corpus, "q is a proxy")


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e102, 9.969209968386869e36, -999.0])
def test_a_frame_that_is_not_finite_is_named_and_becomes_a_hole(ingest, bad):
    def values(name, t, x, y, z):
        return np.where((name == "NVi") & (t == 2) & (x == 5) & (y == 3), bad, encoded(name, t, x, y, z))

    storage = {"fill_value": -999.0} if bad == -999 else {}
    case = SQUASHED.but(fields=("Ne", "NVi"), values=values, frames=range(7), storage=storage)
    corpus = ingest(case, chunk_frames=2, fields="ne, NVI")
    assert_holds(corpus, case.but(frames=(0, 1, 3, 4, 5, 6)))
    assert list(corpus.frames) == [0, 1, 3, 4, 5, 6] and mentions(corpus, "NVi in frame 2 of run")
    assert len(list((corpus.path / "Ne").glob("[0-9]*"))) == 3 * 8


def test_frames_never_written_are_holes_and_a_field_with_none_is_refused(ingest, tmp_path):
    run = SQUASHED.write(tmp_path / "run")
    with h5py.File(run / "BOUT.dmp.nc", "r+") as file:
        last = file["Te"][5]
        file["Te"].resize(3, axis=0), file["Te"].resize(6, axis=0)
        file["Te"][5] = last
    assert_holds(ingest(run), SQUASHED.but(frames=(0, 1, 2, 5)))
    with pytest.raises(InputError, match=r"No frame is usable.*Te in frame 0"):
        ingest(SQUASHED.but(values=lambda name, *_: np.nan if name == "Te" else 1), out="none")


TYPED = {
    "clean": b"[d+]\nAA = 2\n[hermes]\ncomponents = (e,\n d+)\n",
    "Windows": b"\xef\xbb\xbf[d+]\r\nAA = 2\r\n[hermes]\r\ncomponents = (e, # \xb5 (first\r\n d+)",
    "loose": b'restart\n\n [ D+ ]  # ion\n\taa\t=\t"4/2." ; mass\n[Hermes]\nComponents=(e,\n\n d+)\n',
    "by path": b"d+:AA = `h+`:AA * 02\nh\\+ = 0\nhermes:components = (e, d+)\n[h+]\nAA = 1e0\n",
}


@pytest.mark.parametrize("text", TYPED.values(), ids=TYPED)
def test_options_are_read_as_people_type_them(tmp_path, text):
    (tmp_path / "BOUT.inp").write_bytes(text)
    options = read_options([tmp_path])
    assert options.number("d+:AA") == 2 and options.text("hermes:components") == "(e, d+)"


def test_what_ran_overrides_what_was_typed(tmp_path):
    (tmp_path / "BOUT.inp").write_text("a = 1\nb = 1\nc = 1\n")
    (tmp_path / "BOUT.settings").write_text("b = 2\t# type: int, source: Command line\nc = 2\n")
    assert [read_options([tmp_path], ["c=3"]).number(key) for key in "abc"] == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"AA = 2,5", "is not a number"),
        (b"AA = AA", "is not a number"),
        (b"AA = 9^9^9", "is not a number"),
        (b"AA = exp(1)", "is not a number"),
        (b"AA = (2", "never closed"),
        ("AA = 2".encode("utf-16"), "Save it as UTF-8"),
        (b"#" * 1_000_001, "1 MB limit"),
    ],
    ids=range(7),
)
def test_unreadable_options_name_the_cause(tmp_path, text, message):
    (tmp_path / "BOUT.inp").write_bytes(text)
    with pytest.raises(InputError, match=f"BOUT.inp.*{message}"):
        read_options([tmp_path]).number("AA")
