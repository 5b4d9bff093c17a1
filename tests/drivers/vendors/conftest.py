from tests.support.vendors import FAMILY

collect_ignore = [f"test_{family}.py" for family in ("booster", "hebi", "lola") if family != FAMILY]
if FAMILY != "lola":
    collect_ignore.append("test_environments.py")
