"""The manual's examples, run as written, and its links."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from gaitd.cli.main import COMMANDS, parser_for
from tests.support.daemon import daemon, quick_hexapod

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def environment(tmp_path):
    return os.environ | {"XDG_STATE_HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


@each_page
def test_every_command_line_parses(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^|\s|bin/)gaitd ([a-z][^&|>;#]*)", line):
            name, *words = shlex.split(found[1])
            assert name in COMMANDS, line
            parser_for(name).parse_args(words)


def test_the_protocols_examples_drive_a_daemon(tmp_path):
    page, env = ROOT / "docs/protocol.md", environment(tmp_path)
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim", env=env) as running:
        where = f'gaitd() {{ command gaitd "$@" --state-dir {shlex.quote(str(running.state_dir))}; }}\n'
        subprocess.run(["bash", "-ec", where + blocks(page, "sh")[0]], env=env, check=True)
        for program in blocks(page, "python"):
            program = program.replace("Client()", "Client(__import__('sys').argv[1])")  # never the user's own daemon
            subprocess.run([sys.executable, "-c", program, running.state_dir], env=env, check=True, timeout=60)
        assert running.journal.count("Standing -> Walking") == 3
