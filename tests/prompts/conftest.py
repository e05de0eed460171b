import pytest

from tests.prompts.random_policy import random_policy


@pytest.fixture(scope="session")
def policy():
    return random_policy()
