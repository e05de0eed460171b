import pytest

from pbfm.robot import g1
from pbfm.viewer.figure import Figure
from tests.prompts.random_policy import random_policy


@pytest.fixture(scope="session")
def policy():
    return random_policy()


@pytest.fixture(scope="session")
def figure():
    return Figure(g1.g1())
