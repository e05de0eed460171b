"""The page, driven in real Chromium."""

import shutil
import time

import psutil
import pytest

from pbfm.viewer.controls import controls_for
from pbfm.viewer.page import LocalServer, Page
from pbfm.viewer.playback import ClipPlayback, PolicyPlayback, Request
from tests.prompts.random_policy import circling

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Drawing with WebGL in software takes seconds a frame, and no check here looks at the canvas.
NO_DRAWING = """
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced", "clear"])
    WebGL2RenderingContext.prototype[name] = () => {};
"""
CLIPS = [circling(name="first"), circling(name="<b>second</b>")]


@pytest.fixture
def server():
    server = LocalServer(0)
    yield server
    server.stop()


@pytest.fixture
def tab():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=FLAGS) as browser,
    ):
        tab = browser.new_page(viewport={"width": 700, "height": 900})
        tab.set_default_timeout(60_000)
        tab.add_init_script(NO_DRAWING)
        yield tab


def test_the_server_listens_on_loopback_alone_and_opens_no_tunnel(server):
    listening = {c.laddr.ip for c in psutil.Process().net_connections() if c.laddr.port == server.get_port()}
    assert listening == {"127.0.0.1"}
    assert server.request_share_url() is None


def test_the_clip_page_changes_clips_and_shows_the_time(server, figure):
    playback = ClipPlayback(CLIPS[0])
    page, controls = Page(server, playback, figure), controls_for(server.gui, playback, CLIPS)
    controls.clip.value = CLIPS[1].name
    for _ in range(3):
        page.advance(controls)
    assert (playback.clip, controls.time.value) == (CLIPS[1], 0.08)


def test_a_user_chooses_a_prompt_steers_and_pushes(tab, server, policy, figure):
    playback = PolicyPlayback(policy, Request(CLIPS[1]))
    page, controls = Page(server, playback, figure), controls_for(server.gui, playback, CLIPS)

    def play_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            page.advance(controls)
            tab.wait_for_timeout(200)

    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(server.url)
    tab.locator("p", has_text="<b>second</b>").wait_for()

    tab.get_by_role("button", name="left", exact=True).dispatch_event("click")
    play_until(lambda: playback.moment().push is not None)

    tab.locator("input[value=motion]").first.dispatch_event("click")
    tab.get_by_role("option", name="reward").dispatch_event("click")
    tab.locator("label", has_text="Forward").locator("xpath=following::input[not(@type='hidden')][1]").fill(
        "0.5", force=True
    )
    play_until(lambda: playback.request == Request(reward="stand", velocity=(0.5, 0.0)))
    play_until(lambda: tab.get_by_text("stand, 0.5 m/s forward").count())
    assert all(url.startswith((server.url, "blob:", "data:")) for url in requests)
