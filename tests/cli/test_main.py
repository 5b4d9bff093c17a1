import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from gaitd.cli.main import main, parser_for


def test_the_version_is_the_projects(capsys):
    version = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["version"]
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"gaitd {version}\n"
    assert main(["--version", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"version": version}


@pytest.mark.parametrize("word", ["-5e-2", "-5E-2", "-.5e-1", "-5.e-2", "-1e+0", "-0.05", "-.05", "-1", "-1."])
def test_a_negative_number_in_any_notation_is_a_value(word):
    assert parser_for("sim").parse_words(["t1", "--walk", word, "0", word]).walk == [float(word), 0, float(word)]
    values = parser_for("ctl").parse_words(["walk", word, "0", "0", "--seconds", "1"]).values
    assert [float(value) for value in values] == [float(word), 0, 0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["sim", "t1", "--walk", "-1e999", "0", "0"], "-1e999 is not a finite number"),
        (["sim", "t1", "--seconds", "-5e-2"], "-5e-2 is not above zero"),
        (["sim", "t1", "-e5"], "unrecognized arguments: -e5"),
        (["ctl", "walk", "-0,5", "0", "0"], "must be numbers, such as 0.5"),
        (["fly"], "invalid choice: 'fly'"),
    ],
)
def test_bad_words_are_named(words, cause, capsys):
    assert main(words) == 2
    assert cause in capsys.readouterr().err


def test_run_leaves_numpy_unloaded_until_it_has_limited_its_threads_and_started_the_gateway():
    code = "import sys, gaitd.cli.commands.run; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0
