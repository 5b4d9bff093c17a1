import stat

import pytest

from gaitd.runtime.atomic import open_atomically, write_atomically


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "robot.toml").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), open_atomically(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(entry, entry.read_bytes()) for entry in tmp_path.iterdir()] == [(path, b"old")]


def test_a_private_file_stays_private_and_a_new_one_gets_the_usual_mode(tmp_path):
    usual, new, private = tmp_path / "usual", tmp_path / ("n" * 255), tmp_path / "private"
    usual.touch()
    private.touch(0o600)
    for path in (new, private):
        write_atomically(path, b"new")
        assert path.read_bytes() == b"new"
    assert (new.stat().st_mode, stat.S_IMODE(private.stat().st_mode)) == (usual.stat().st_mode, 0o600)
