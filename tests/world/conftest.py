import itertools

import pytest

from harness.packs.hermes.world.build import build_world
from harness.packs.hermes.world.given import HermesGiven


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache é")


@pytest.fixture(autouse=True)
def private_cache(shared_cache, monkeypatch):
    monkeypatch.setenv("HERMES_HARNESS_CACHE", str(shared_cache))
    monkeypatch.delenv("HERMES_HARNESS_CACHE_SIZE", raising=False)


@pytest.fixture
def make_world(tmp_path):
    numbers = itertools.count()

    def make(*, seed=1, program=None, **given):
        folder = tmp_path / f"cas n° {next(numbers)}, l'été"
        folder.mkdir()
        return build_world(HermesGiven.model_validate(given), folder, seed=seed, program=program)

    return make
