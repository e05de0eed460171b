from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real motion files and the reference robot, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "motions").is_dir():
        pytest.skip("needs the third-party data in ../shared")
    return folder
