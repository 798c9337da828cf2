import pytest

from ops.errors import OpsError, Refused
from ops.jobs.backfill import Backfill
from ops.runs.parameter_file import read_parameter_file
from ops.runs.parameters import WritingParameters


@pytest.mark.parametrize("value", [False, "false", "False", "no", " NO ", "off", 0])
def test_live_is_false_however_it_is_spelt(value):
    assert WritingParameters.parse({"live": value}).live is False


@pytest.mark.parametrize("value", ["n", "maybe", "", None, 2, 1.0, [True]])
def test_an_unclear_live_is_refused(value):
    with pytest.raises(Refused, match="live"):
        WritingParameters.parse({"live": value})


@pytest.mark.parametrize(("text", "number"), [("1,940", 1940), ("1,234,567", 1_234_567), (" 1940 ", 1940)])
def test_a_number_may_be_written_as_a_report_prints_it(text, number):
    assert WritingParameters.parse({"max_ru_per_second": text}).max_ru_per_second == number


@pytest.mark.parametrize("text", ["1,94", "19,40", "1.940", "0,500", "1,940,"])
def test_a_number_that_could_be_a_fraction_is_refused(text):
    with pytest.raises(Refused, match="must be a whole number"):
        WritingParameters.parse({"max_ru_per_second": text})


def test_a_next_command_doesnt_inherit_dry_run():
    assert WritingParameters.parse({"dry_run": True, "note": "DEMI-12"}).flags() == ["--note", "DEMI-12"]


def test_all_the_reasons_come_at_once_and_an_unknown_names_value_is_never_echoed():
    with pytest.raises(Refused) as refusal:
        WritingParameters.parse({"enviroment": "test", "live": "maybe", "cosmos_key": "hunter2"})

    assert "Did you mean environment?" in str(refusal.value)
    assert "must be true or false" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_project_id_given_as_an_int_is_its_digits_and_a_float_is_refused():
    assert Backfill.parameters_type.parse({"project": 207}).project == "207"
    with pytest.raises(Refused, match="-r"):
        Backfill.parameters_type.parse({"project": 5.88511e31})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_as_windows_saves_it_gives_the_same_values_and_ids_stay_as_typed(tmp_path, encoding):
    text = "# Café\nproject: 010\nother: 5e12345678901234567890123\nonly: [a, b]\nlive: no  \n"
    (tmp_path / "p.yaml").write_text(text, encoding=encoding, newline="\r\n")

    values = read_parameter_file(tmp_path / "p.yaml")

    assert values == {"project": "010", "other": "5e12345678901234567890123", "only": ["a", "b"], "live": "no"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("live: false\nlive: true\n", "line 2: found duplicate key"),
        ("live: [", "isn't valid YAML"),
        ("- live\n", "name: value"),
        ("", "name: value"),
        ("only: {a: b}", "is nested"),
        ("only: " + "[" * 600, "nested too deeply"),
        ("#" * 70_000, "larger than the limit"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_parameters_file_names_its_cause(tmp_path, text, cause):
    (tmp_path / "p.yaml").write_text(text)

    with pytest.raises(OpsError, match=cause):
        read_parameter_file(tmp_path / "p.yaml")
