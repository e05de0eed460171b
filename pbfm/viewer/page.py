"""The browser page: a viser scene that follows a playback in real time."""

import time
from html import escape
from typing import Protocol

import numpy as np
import trimesh
import viser
from scipy.spatial.transform import Rotation

from pbfm.errors import require
from pbfm.viewer.figure import GHOST, GHOST_OPACITY, Figure, capsule
from pbfm.viewer.stage import (
    EYE,
    FRAME_HZ,
    GROUND,
    PUSH,
    STEPS_PER_FRAME,
    Moment,
    Playback,
    depth_picture,
    ground_mesh,
)

_PANEL_EVERY = 3  # frames between updates of the status line and the depth image
_DEPTH_SCALE = 8


class Controls(Protocol):
    """Widgets that act on a playback."""

    def apply(self) -> None:
        """Pass on what the user has changed. It is called between steps, on the thread that steps."""


class LocalServer(viser.ViserServer):
    """A viser server on loopback, without viser's public tunnel, which any client could otherwise open."""

    def __init__(self, port: int) -> None:
        """If `port` is taken, the next free one is used."""
        require(0 <= port < 2**16, f"the port must be from 0 to 65535, not {port}")
        super().__init__("127.0.0.1", port, label="pbfm", verbose=False)
        self.gui.configure_theme(show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()

    def request_share_url(self, verbose: bool = True) -> None:
        return None

    @property
    def url(self) -> str:
        return f"http://{self.get_host()}:{self.get_port()}"


def paragraph(*lines: str) -> str:
    """Text as HTML for the panel."""
    return f'<p style="margin:0 .9em .5em;font-size:.8em">{"<br>".join(map(escape, lines))}</p>'


class Page:
    """The world slides under a fixed camera target, so the user can orbit a robot that walks."""

    def __init__(self, server: viser.ViserServer, playback: Playback, figure: Figure) -> None:
        self.server, self.playback, self.figure, self.frames = server, playback, figure, 0
        scene, gui, moment = server.scene, server.gui, playback.moment()
        server.initial_camera.position, server.initial_camera.look_at = 1.1 * EYE, (0.0, 0.0, 0.0)
        server.initial_camera.fov = 0.8
        self._world = scene.add_frame("/world", show_axes=False)
        if playback.terrain.config.families == ("flat",):  # a bare floor would show no travel
            scene.add_grid("/world/ground", 60, 60, fade_distance=20, shadow_opacity=0.25)
        else:
            ground = ground_mesh(playback.terrain)
            scene.add_mesh_simple("/world/ground", ground.vertices, ground.faces, color=GROUND, flat_shading=True)
        self._ghost = scene.add_frame("/world/ghost", show_axes=False)
        self._robot_parts = [self._add(f"robot/{link}", mesh, colour) for link, mesh, colour in figure.parts]
        self._ghost_parts = [self._add(f"ghost/{link}", mesh, GHOST, GHOST_OPACITY) for link, mesh, _ in figure.parts]
        self._rod = self._add("push", capsule((-0.7, 0, 0), (-0.12, 0, 0), 0.025), PUSH)

        self._status = gui.add_html("")
        if moment.depth is not None:
            self._depth = gui.add_image(depth_picture(moment.depth, _DEPTH_SCALE), label="Depth", format="png")
        self._paused = gui.add_checkbox("Paused", False)
        self._ghost_shown = gui.add_checkbox("Reference", True, visible=moment.depth is not None)
        self._draw(moment)

    def run(self, controls: Controls) -> None:
        """Play until interrupted. A machine that falls behind plays slowly, and does not rush to catch up."""
        due = time.monotonic()
        while True:
            self.advance(controls)
            due = max(due + 1 / FRAME_HZ, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))

    def advance(self, controls: Controls) -> None:
        """One frame: 40 ms of the playback."""
        controls.apply()
        for _ in range(0 if self._paused.value else STEPS_PER_FRAME):
            self.playback.step()
        self.frames += 1
        self._draw(self.playback.moment())

    def _add(
        self, name: str, mesh: trimesh.Trimesh, colour: tuple[int, int, int], opacity: float | None = None
    ) -> viser.MeshHandle:
        return self.server.scene.add_mesh_simple(
            f"/world/{name}", mesh.vertices, mesh.faces, color=colour, opacity=opacity, cast_shadow=opacity is None
        )

    def _draw(self, moment: Moment) -> None:
        with self.server.atomic():
            self._world.position = -moment.focus
            self._pose(self._robot_parts, moment.qpos)
            self._ghost.visible = moment.reference is not None and self._ghost_shown.value
            if moment.reference is not None and self._ghost.visible:
                self._pose(self._ghost_parts, moment.reference)
            self._rod.visible = moment.push is not None
            if moment.push is not None:
                self._rod.position = moment.qpos[:3]
                angle = np.arctan2(moment.push[1], moment.push[0])
                self._rod.wxyz = Rotation.from_euler("z", angle).as_quat(scalar_first=True)
        if self.frames % _PANEL_EVERY == 0:
            self._status.content = paragraph(self.playback.title, moment.caption)
            if moment.depth is not None:
                self._depth.image = depth_picture(moment.depth, _DEPTH_SCALE)

    def _pose(self, handles: list[viser.MeshHandle], qpos: np.ndarray) -> None:
        positions, rotations = self.figure.placed(qpos)
        quaternions = Rotation.from_matrix(rotations).as_quat(scalar_first=True)
        for handle, position, quaternion in zip(handles, positions, quaternions, strict=True):
            handle.position, handle.wxyz = position, quaternion
