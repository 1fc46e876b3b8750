import pytest

from support.repository import Repository


@pytest.fixture
def repo(project):
    return Repository(project)
