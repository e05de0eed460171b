"""`pbfm play`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from pbfm.errors import require

if TYPE_CHECKING:
    from pbfm.motions.clip import Clip
    from pbfm.viewer.playback import ClipPlayback, PolicyPlayback

_VIDEO_SECONDS = 10.0


@dataclass(frozen=True)
class Play:
    """Watch and steer a policy in the browser, or write a video. With no policy, play a clip by itself."""

    policy: tyro.conf.Positional[str | None] = None
    """A run folder, a bundle, a policy file, or builtin."""
    motion: Annotated[str | None, tyro.conf.arg(metavar="FILE")] = None
    """Follow a motion: a file, the first in a folder, or a starter clip such as walk."""
    goal: Annotated[str | None, tyro.conf.arg(metavar="FILE:FRAME")] = None
    """Reach one frame of a motion, counted from 0 at the file's own rate, after any repair."""
    reward: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """Seek a reward from the library, such as walk_forward."""
    velocity: Annotated[tuple[float, float] | None, tyro.conf.arg(metavar="VX VY")] = None
    """Travel at this velocity (m/s, forward and left)."""
    heading: Annotated[float | None, tyro.conf.arg(metavar="DEG")] = None
    """Face this way, anticlockwise from the start."""
    terrain: str = "flat"
    """The terrain family."""
    row: int = 0
    """Its difficulty, from 0 to 9."""
    start: float = 0.0
    """Skip this much of the motion (s)."""
    fps: float | None = None
    """Frame rate of a file that stores none."""
    video: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """Write an .mp4, a .gif, or a .png of 15 stills, and open no page."""
    seconds: float | None = None
    """The video's length. By default 10 s, or all of a shorter motion."""
    meshes: Annotated[Path | None, tyro.conf.arg(metavar="PATH")] = None
    """Draw the robot with the meshes of this MJCF file, or of g1.xml in this folder."""
    port: int = 8080
    """The page's port on 127.0.0.1. If it is taken, the next free one."""
    seed: int = 0
    """Seed of the robot's randomisation and noise."""

    def __post_init__(self) -> None:
        require([self.motion, self.goal, self.reward].count(None) >= 2, "give one of --motion, --goal and --reward")
        require(self.motion or not self.start, "--start needs --motion")
        require(self.video or self.seconds is None, "--seconds needs --video")
        require(not self.video or self.port == Play.port, "--video opens no page, and so takes no --port")
        if self.policy is None:
            require(self.motion, "give a POLICY (a run folder, a bundle or builtin), or --motion to play a clip")
            steered = self.velocity or self.heading is not None or self.terrain != "flat"
            require(not steered, "--velocity, --heading and --terrain need a POLICY")
            require(not (self.row or self.seed), "--row and --seed need a POLICY")

    def clips(self) -> tuple[list["Clip"], int | None]:
        """The clips that the page offers, the one asked for first; and the goal's frame in it."""
        from pbfm.motions.loading import load_clips
        from pbfm.motions.starter import starter_clips

        source, _, frame = self.goal.rpartition(":") if self.goal else (self.motion or "", "", "")
        require(not self.goal or (source and frame.isdecimal()), f"--goal takes FILE:FRAME, not {self.goal!r}")
        clips = [] if source and Path(source).exists() else sorted(starter_clips(), key=lambda c: c.name != source)
        if source and not (clips and clips[0].name == source):
            clips = load_clips([Path(source)], self.fps)
        if self.goal:
            return _holding(clips, int(frame))
        first = clips[0]
        require(0 <= self.start < first.seconds, f"--start must be from 0 to {first.seconds:.2f} s for {first.name}")
        return [replace(first, qpos=first.qpos[int(self.start * first.fps) :]), *clips[1:]], None

    def playback(self, clip: "Clip", frame: int | None) -> "ClipPlayback | PolicyPlayback":
        from pbfm.agents.policy import Policy
        from pbfm.viewer.playback import ClipPlayback, PolicyPlayback, Request

        if self.policy is None:
            return ClipPlayback(clip)
        request = Request(clip if self.motion or self.goal else None, frame, self.reward, self.velocity, self.heading)
        return PolicyPlayback(Policy.load(self.policy), request, self.terrain, self.row, self.seed)


def _holding(clips: list["Clip"], frame: int) -> tuple[list["Clip"], int]:
    """Frames count on through the clips of one file. Put the one that holds `frame` first."""
    total = sum(len(clip.qpos) for clip in clips)
    require(frame < total, f"there is no frame {frame}: the motion has frames 0 to {total - 1}")
    while frame >= len(clips[0].qpos):
        frame, clips = frame - len(clips[0].qpos), [*clips[1:], clips[0]]
    return clips, frame


def main(args: list[str]) -> None:
    options = tyro.cli(Play, prog="pbfm play", args=args)

    from pbfm.viewer.figure import Figure

    clips, frame = options.clips()
    playback = options.playback(clips[0], frame)
    figure = Figure(playback.robot, options.meshes)
    if options.video:
        from pbfm.viewer.video import write_video

        usual = min(_VIDEO_SECONDS, clips[0].seconds) if options.motion else _VIDEO_SECONDS
        seconds = usual if options.seconds is None else options.seconds
        write_video(playback, figure, options.video, seconds)
        print(f"{options.video}: {seconds:.3g} s of {playback.title}")
    else:
        from pbfm.viewer.controls import controls_for
        from pbfm.viewer.page import LocalServer, Page

        server = LocalServer(options.port)
        page = Page(server, playback, figure)
        controls = controls_for(server.gui, playback, clips)
        print(f"Open {server.url} in a browser. Ctrl-C stops.", flush=True)
        page.run(controls)
