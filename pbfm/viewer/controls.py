"""The page's widgets. They are read between steps, so that viser's threads never touch the simulation."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import viser

from pbfm.errors import UserError
from pbfm.evaluation.push import DIRECTIONS
from pbfm.motions.clip import Clip
from pbfm.prompts.rewards import TASKS
from pbfm.robot import g1
from pbfm.viewer.page import paragraph
from pbfm.viewer.playback import ClipPlayback, PolicyPlayback, Request

_KINDS = ("steer", "motion", "goal", "reward")
_TOP_SPEED = 1.5  # of the sliders (m/s), unless the first request asks for more


class PolicyControls:
    """Choose the prompt, steer, push and restart. The widgets begin at the playback's request."""

    def __init__(self, gui: viser.GuiApi, playback: PolicyPlayback, clips: Sequence[Clip]) -> None:
        self.playback, self.clips = playback, {clip.name: clip for clip in clips}
        self._clicks: deque[Callable[[], None]] = deque()
        self._read = first = playback.request
        with gui.add_folder("Prompt"):
            kind = "goal" if first.goal is not None else "motion" if first.motion else first.reward and "reward"
            self.kind = gui.add_dropdown("Kind", _KINDS, initial_value=kind or "steer")
            self.clip = gui.add_dropdown("Clip", list(self.clips), initial_value=(first.motion or clips[0]).name)
            self.frame = gui.add_slider("Frame", 0, len(self.clips[self.clip.value].qpos) - 1, 1, first.goal or 0)
            self.reward = gui.add_dropdown("Reward", list(TASKS), initial_value=first.reward)
            self.problem = gui.add_html("")
        with gui.add_folder("Instructions"):
            forward, left = first.velocity or (0.0, 0.0)
            top, angle = max(_TOP_SPEED, abs(forward), abs(left)), first.heading_deg or 0.0
            self.has_velocity = gui.add_checkbox("Velocity", first.velocity is not None)
            self.forward = gui.add_slider("Forward (m/s)", -top, top, 0.05, forward)
            self.left = gui.add_slider("Left (m/s)", -top, top, 0.05, left)
            self.has_heading = gui.add_checkbox("Heading", first.heading_deg is not None)
            self.heading = gui.add_slider("Angle (deg)", min(-180.0, angle), max(180.0, angle), 5.0, angle)
        for slider in (self.forward, self.left):
            slider.on_update(partial(_tick, self.has_velocity))
        self.heading.on_update(partial(_tick, self.has_heading))
        with gui.add_folder("Push for 0.2 s"):
            self.force = gui.add_slider("Force (N)", 0, 600, 10, 100)
            towards = gui.add_button_group("Towards", list(DIRECTIONS))
        towards.on_click(
            lambda _: self._clicks.append(partial(playback.push, self.force.value, DIRECTIONS[towards.value]))
        )
        gui.add_button("Restart").on_click(lambda _: self._clicks.append(playback.restart))

    def apply(self) -> None:
        kind, clip = self.kind.value, self.clips[self.clip.value]
        self.clip.visible, self.frame.visible = kind in ("motion", "goal"), kind == "goal"
        self.reward.visible, self.frame.max = kind == "reward", len(clip.qpos) - 1
        request = Request(
            motion=clip if self.clip.visible else None,
            goal=min(int(self.frame.value), len(clip.qpos) - 1) if self.frame.visible else None,
            reward=self.reward.value if self.reward.visible else None,
            velocity=(self.forward.value, self.left.value) if self.has_velocity.value else None,
            heading_deg=self.heading.value if self.has_heading.value else None,
        )
        if request != self._read:
            self._read, self.problem.content = request, ""
            try:
                self.playback.ask(request)
            except UserError as error:
                self.problem.content = paragraph(f"Refused: {error}")
        while self._clicks:
            self._clicks.popleft()()


class ClipControls:
    """Choose a clip, and a time in it."""

    def __init__(self, gui: viser.GuiApi, playback: ClipPlayback, clips: Sequence[Clip]) -> None:
        self.playback, self.clips = playback, {clip.name: clip for clip in clips}
        self._seeks: deque[float] = deque()
        self.clip = gui.add_dropdown("Clip", list(self.clips), initial_value=playback.clip.name)
        self.time = gui.add_slider("Time (s)", 0.0, playback.clip.seconds, g1.CONTROL_DT, 0.0)
        self.time.on_update(self._seek)

    def apply(self) -> None:
        if (clip := self.clips[self.clip.value]) is not self.playback.clip:
            self.playback.play(clip)
            self.time.max = clip.seconds
        while self._seeks:
            self.playback.seconds = self._seeks.popleft()
        self.time.value = round(self.playback.seconds, 2)  # type: ignore[misc]

    async def _seek(self, event: viser.GuiEvent) -> None:
        """viser awaits a coroutine as the value arrives; a thread might run after the next frame had replaced it."""
        if event.client:  # and not our own update
            self._seeks.append(self.time.value)


def controls_for(
    gui: viser.GuiApi, playback: PolicyPlayback | ClipPlayback, clips: Sequence[Clip]
) -> PolicyControls | ClipControls:
    if isinstance(playback, ClipPlayback):
        return ClipControls(gui, playback, clips)
    return PolicyControls(gui, playback, clips)


def _tick(box: viser.GuiCheckboxHandle, _: object) -> None:
    """Moving a slider turns its instruction on."""
    box.value = True  # type: ignore[misc]
