import pytest

from support.workspace import Workspace


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    workspace = Workspace.new(tmp_path_factory.mktemp("built"))
    workspace.run()
    return workspace


@pytest.fixture
def workspace(built, tmp_path):
    return built.copy(tmp_path / "copy")
