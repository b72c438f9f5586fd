import pytest


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--gap -1", "Error: --gap: Input should be greater than or equal to 0\n"),
        (
            "--time-range soon",
            "Error: --time-range: 'soon' has the wrong form. Use only the",
        ),
        ("--fields Ne,Foo", "Error: --fields: 'Foo' is not one of Ne, Te"),
        ("--alignmet cell", "Error: Unknown option: --alignmet. Did you mean --alignment?"),
    ],
)
def test_a_mistaken_option_is_one_line(command, tmp_path, words, message):
    finished = command("run", tmp_path, "--out", tmp_path / "out", *words.split())
    assert finished.returncode == 2
    assert finished.stderr.startswith(message) and finished.stderr.count("\n") == 1
