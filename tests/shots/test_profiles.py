import pytest
import yaml
from filament_tracer.storage.errors import InputError
from filament_tracer.storage.shots.profile import MACHINES, Profile, load_profile, profile_text
from filament_tracer.storage.shots.quantities import parse_unit


def written(tmp_path, text):
    (path := tmp_path / "machine.yaml").write_text(text)
    return path


@pytest.mark.parametrize("name", ["mast", "diii-d"])
def test_shipped_profiles_spell_out_every_threshold(name):
    typed = yaml.safe_load((MACHINES / f"{name}.yaml").read_text())
    for section, values in (
        load_profile(name).model_dump(exclude={"name", "time_unit", "signals", "marfe"}).items()
    ):
        assert typed[section].keys() == values.keys()


@pytest.mark.parametrize("spelling", ["DIII-D", "diiid", "diii_d"])
def test_machine_names_are_forgiving(spelling):
    assert load_profile(spelling).name == "diii-d"


def test_a_new_machine_needs_only_a_name_and_signals(tmp_path):
    profile = load_profile(written(tmp_path, "name: TCV\nsignals:\n  dalpha: pd\n"))
    assert (profile.name, profile.paths, profile.time_unit) == ("tcv", ["pd"], "s")
    assert profile.sawtooth == load_profile("diii-d").sawtooth


def test_based_on_changes_only_what_is_given(tmp_path):
    text = "based_on: MAST\nelm: {pad_ms: 7}\nsignals:\n  dalpha: mine\n  sxr:\n"
    profile, mast = load_profile(written(tmp_path, text)), load_profile("mast")
    assert profile.elm == mast.elm.model_copy(update={"pad_ms": 7})
    assert profile.signals["dalpha"][0].path == ["mine"]
    assert profile.signals.keys() == mast.signals.keys() - {"sxr"}


@pytest.mark.parametrize("name", ["mast", "diii-d", "synthetic"])
def test_the_kept_copy_loads_to_the_same_profile(tmp_path, name):
    assert load_profile(written(tmp_path, profile_text(load_profile(name)))) == load_profile(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("based_on: mast\nelm: {min_rize: 1}", "did you mean 'min_rise'"),
        ("based_on: mast\nsawtooth: {period_ms: [100, 4]}", "low below high"),
        ("based_on: mast\nelm: {min_rise: -1}", "elm.min_rise"),
        ("based_on: mast\nelm: 3", "elm"),
        ("based_on: jet", "one of diii-d, mast"),
        ("name: x\nsignals: {d_alpha: a}", "did you mean 'dalpha'"),
        ("name: x\nsignals: {plasma_current: ip}", "needs a unit"),
        ("name: x\nsignals: {plasma_current: {path: ip, unit: MW}}", "no multiple of A"),
        ("- a list", "machine.yaml"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_profile(written(tmp_path, text))


def test_an_unknown_machine_lists_the_known():
    with pytest.raises(InputError, match="diii-d, mast"):
        load_profile("jet")
    assert isinstance(load_profile(load_profile("mast")), Profile)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kA", (1e3, "A")),
        ("KA", (1e3, "A")),
        ("MA", (1e6, "A")),
        ("mA", (1e-3, "A")),
        ("Ma", None),
        ("1 / m ** 3", (1, "m^-3")),
        ("1e19 m^-3", (1e19, "m^-3")),
        ("10^20 m⁻³", (1e20, "m^-3")),
        ("cm-3", (1e6, "m^-3")),
        ("Gauss", (1e-4, "T")),
        ("furlong", None),
    ],
)
def test_units(text, expected):
    assert parse_unit(text) == (expected and (pytest.approx(expected[0]), expected[1]))
