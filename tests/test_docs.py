import re
from pathlib import Path

import pytest

from pbfm.robot import features, g1

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def run_example(page):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    exec(code, names)
    return names


def test_the_example_controller_is_pushed_and_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    summary = run_example("docs/evaluation.md")["summary"]
    assert (summary["trials"], summary["robot"]["kp"][0]) == (8, pytest.approx(4 * g1.g1().kp[0], abs=1e-3))
    assert "acts on its pelvis for 0.2 s from 2 s" in Path("results/puppet/report.html").read_text(encoding="utf-8")


def test_the_readmes_example_walks():
    simulation = run_example("README.md")["simulation"]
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
