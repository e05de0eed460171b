import re
from pathlib import Path

import pytest

from pbfm.robot import features

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def test_the_readmes_example_walks():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    exec(code, names)
    simulation = names["simulation"]
    ahead = simulation.observation.bodies.qpos[0, 0] - simulation.env.start_qpos[0, 0]
    assert 1.5 < ahead % simulation.env.terrain.size[0] < 4  # it re-enters the map on the other side
    assert simulation.observation.features[0, features.CLEARANCE] > 0.65


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor
