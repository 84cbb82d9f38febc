import pytest

from tests.workflows.project import Project


@pytest.fixture
def project(github, repo, bot):
    return Project(github, repo, bot)
