import os

from tests.support.vendors import FAMILY

collect_ignore = [f"test_{family}.py" for family in ("booster", "hebi", "lola", "unitree") if family != FAMILY]
if "GAITD_TEST_PYTHON" not in os.environ:
    collect_ignore.append("test_from_bundle.py")
if FAMILY != "lola":
    collect_ignore.append("test_environments.py")
collect_ignore += ["test_daemon.py"] if FAMILY == "unitree" else ["test_unitree_daemon.py", "test_unitree_peer.py"]
