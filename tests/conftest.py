import gc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Start the tests that are given extra time first, so that none is left running alone at the end."""
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """A collection that walks all of torch, MuJoCo and pytest would stall the emulators for a third of a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def reference():
    """Other people's networks and models, which are kept beside the repository and never in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the published networks and makers' models (../shared/reference) are absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_state_home(tmp_path_factory):
    """Keep the tests' daemons apart from any that the user is running."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state-home")))
        yield
