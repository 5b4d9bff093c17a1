import json

import pytest

from gaitd.cli.main import main


@pytest.fixture
def gaitd(capsys):
    def run(*words):
        status = main([*map(str, words), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run
