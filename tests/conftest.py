import shutil

import pytest
from factories import EXAMPLES, create_labelled_store
from hypothesis import settings

import mmengine_music as mm
from mmengine_music.engine.run import pool, saving
from mmengine_music.engine.store import writer

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def isolated_cache_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def corpus(tmp_path):
    """A writable copy of the `examples` directory."""
    return shutil.copytree(EXAMPLES, tmp_path / "corpus")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture(scope="session")
def examples_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("examples") / "store"
    mm.extract(EXAMPLES, path)
    return path


@pytest.fixture(scope="session")
def lyrics_store(tmp_path_factory):
    return create_labelled_store(tmp_path_factory.mktemp("labelled"))


@pytest.fixture
def small_store_parts(monkeypatch):
    monkeypatch.setattr(pool, "_TARGET_BATCH_COST", 1)
    monkeypatch.setattr(saving, "_FLUSH_THRESHOLD_BYTES", 0)
    monkeypatch.setattr(writer, "_MAX_APPENDABLE_PART_ROWS", 2)
