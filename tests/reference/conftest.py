import pytest

from harness.packs.hermes.world.build import build_world
from harness.packs.hermes.world.given import HermesGiven
from tests.reference.driving import Hermes


@pytest.fixture
def make(tmp_path):
    """Builds a home from the keys of a scenario's `given`, and returns hermes-core aimed at it."""
    made = []

    def build(**given):
        folder = tmp_path / f"été {len(made)}"
        folder.mkdir()
        made.append(Hermes(build_world(HermesGiven.model_validate(given), folder, seed=1)))
        return made[-1]

    yield build
    for hermes in made:
        hermes.clean_up()


@pytest.fixture
def hermes(make):
    return make()
