"""What `pbfm motions inspect` says about a motion, as numbers, a table or a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.table import Table
from rich.text import Text

from pbfm.errors import require
from pbfm.files import writing
from pbfm.motions.evidence import limit_excess
from pbfm.motions.geometry import sole_corners
from pbfm.motions.recording import Recording, how_to_give
from pbfm.motions.repair import repair
from pbfm.robot import g1

CONTACT_HEIGHT = 0.02


@dataclass(frozen=True)
class Report:
    """One motion as its file has it. Whatever needs a frame rate is `None` without one."""

    name: str
    form: str
    frames: int
    fps: float | None
    seconds: float | None
    foot_height_m: float  # median height of the lower sole
    floor_shift_m: float  # added to the height on import
    foot_slide_mps: float | None
    joint_limit_excess_rad: float  # the worst, which `joint_limit_excess_joint` reaches
    joint_limit_excess_joint: str | None
    max_joint_speed_radps: float | None
    root_jumps: list[int]  # frames, from 0
    notes: list[str]


def report(recording: Recording) -> Report:
    qpos, fps = recording.qpos, recording.fps
    done = repair(qpos, fps)
    excess = limit_excess(qpos[:, 7:]).max(0)
    corners = sole_corners(qpos)
    unknown_rate = [] if fps else [f"no frame rate is stored; {how_to_give('fps', '30')}"]
    return Report(
        name=recording.name,
        form=recording.form,
        frames=len(qpos),
        fps=fps,
        seconds=fps and (len(qpos) - 1) / fps,
        foot_height_m=float(np.median(corners[..., 2].min((1, 2)))),
        floor_shift_m=done.floor_shift,
        foot_slide_mps=fps and foot_slide(corners + np.array([0, 0, done.floor_shift]), fps),
        joint_limit_excess_rad=float(excess.max()),
        joint_limit_excess_joint=g1.JOINT_NAMES[excess.argmax()] if excess.any() else None,
        max_joint_speed_radps=fps and float(np.abs(np.diff(qpos[:, 7:], axis=0)).max() * fps),
        root_jumps=done.jumps,
        notes=[*recording.notes, *done.notes(), *unknown_rate],
    )


def foot_slide(corners: np.ndarray, fps: float) -> float:
    """The mean horizontal speed (m/s) of a sole's lowest corner while it is within 2 cm of the floor."""
    height = corners[..., 2]
    speed = np.linalg.norm(np.diff(corners[..., :2], axis=0), axis=-1) * fps
    speed = np.take_along_axis(speed, height[1:].argmin(-1, keepdims=True), -1)[..., 0]
    down = np.maximum(height[1:].min(-1), height[:-1].min(-1)) < CONTACT_HEIGHT
    return float(speed[down].mean()) if down.any() else 0.0


def table(reports: Sequence[Report]) -> Table:
    seconds = sum(item.seconds or 0 for item in reports)
    total = f"{len(reports)} motions, {sum(item.frames for item in reports):,} frames"
    total += f", {seconds / 60:.1f} min" * all(item.fps for item in reports)
    result = Table(box=None, pad_edge=False, collapse_padding=True, caption=total if len(reports) > 1 else None)
    result.add_column("motion", overflow="fold")
    result.add_column("form", no_wrap=True)
    for heading in ("fps", "frames", "length\ns", "foot\ncm", "excess\nrad", "jumps"):
        result.add_column(heading, justify="right", no_wrap=True)
    for item in reports:
        result.add_row(
            Text(item.name),
            item.form,
            f"{item.fps:.4g}" if item.fps else "?",
            str(item.frames),
            f"{item.seconds:.1f}" if item.seconds else "?",
            f"{item.foot_height_m * 100:z.1f}",
            f"{item.joint_limit_excess_rad:.2f}",
            str(len(item.root_jumps)),
        )
    return result


def remarks(reports: Sequence[Report]) -> list[str]:
    """One line for each distinct set of notes, after the motions that it is about."""
    about: dict[str, list[str]] = {}
    for item in reports:
        about.setdefault("; ".join(item.notes), []).append(item.name)
    return [f"{', '.join(names)}: {notes}" for notes, names in about.items() if notes]


def plot(recording: Recording, path: Path) -> None:
    """Draw the root's path, the heights of pelvis and soles, and each joint's place in its range."""
    from matplotlib.figure import Figure  # slow to import, and seldom needed

    require(path.suffix in (".png", ".svg", ".pdf"), f"{path}: expected a name ending in .png, .svg or .pdf")
    qpos = recording.qpos
    time = np.arange(len(qpos)) / (recording.fps or 1)
    figure = Figure(figsize=(13, 8), layout="constrained")
    figure.suptitle(recording.name, parse_math=False)
    above, heights, joints = figure.subplot_mosaic("abb;acc", height_ratios=[1, 2]).values()

    above.plot(*qpos[:, :2].T)
    above.plot(*qpos[0, :2], "o")
    above.set(title="Pelvis from above", xlabel="x (m)", ylabel="y (m)")
    above.set_aspect("equal", "datalim")

    heights.plot(time, qpos[:, 2], label="pelvis")
    heights.plot(time, sole_corners(qpos)[..., 2].min(-1), label=["left sole", "right sole"])
    heights.axhline(0, color="black", linewidth=0.5)
    for jump in repair(qpos, recording.fps).jumps:
        heights.axvline(time[jump], color="red", linestyle=":")
    heights.set(title="Height before repair (m); root jumps are dotted", xlim=(0, time[-1]))
    heights.legend(loc="upper right", ncols=3)

    low, high = g1.JOINT_LIMITS.T
    share = ((qpos[:, 7:] - low) / (high - low)).T
    image = joints.imshow(share, aspect="auto", interpolation="nearest", vmin=0, vmax=1)
    image.set_extent((0, time[-1], g1.NUM_JOINTS - 0.5, -0.5))
    image.set_cmap(image.cmap.with_extremes(under="red", over="red"))
    joints.set_yticks(range(g1.NUM_JOINTS), [name.removesuffix("_joint") for name in g1.JOINT_NAMES], size=7)
    joints.set(title="Joints: share of range, red outside it", xlabel="seconds" if recording.fps else "frame")
    figure.colorbar(image, extend="both")
    with writing(path) as draft:
        figure.savefig(draft)
