"""What the robot looks like: shapes on its links, and where those links are for a pose."""

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
import torch
import trimesh
from numpy.typing import ArrayLike

from pbfm.errors import UserError, require
from pbfm.robot import g1
from pbfm.robot.kinematics import Kinematics
from pbfm.robot.rotations import quat_about, quat_to_matrix

LIGHT, DARK, GHOST = (226, 229, 234), (62, 68, 80), (40, 150, 245)
GHOST_OPACITY = 0.35
_DARK_LINKS = ("pelvis", "ankle_roll", "wrist_yaw")
_BONE_RADIUS = 0.028
_DETAIL = 0.005  # visual meshes keep one vertex per cube of this side (m)


class Part(NamedTuple):
    """All that is drawn on one link, in the link's frame."""

    link: int
    mesh: trimesh.Trimesh
    colour: tuple[int, int, int]


class Figure:
    """The G1 as its collision capsules joined by bones or, given an MJCF file, as that file's visual meshes."""

    def __init__(self, robot: g1.Robot, meshes: Path | None = None) -> None:
        shapes = _visual_meshes(meshes) if meshes else _capsules(robot)
        self.parts = [
            Part(link, joined(own), DARK if any(word in name for word in _DARK_LINKS) else LIGHT)
            for link, name in enumerate(g1.LINK_NAMES)
            if (own := [mesh for owner, mesh in shapes if owner == name])
        ]
        self._kinematics = Kinematics(robot)

    def placed(self, qpos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The world position (P, 3) and rotation (P, 3, 3) of each part, for a pose (36)."""
        bodies = self._kinematics(torch.tensor(qpos, dtype=torch.float32)[None], torch.zeros(1, 35))
        links = [part.link for part in self.parts]
        rotation = quat_to_matrix(quat_about(2, bodies.heading)) @ bodies.rotation[0, links]
        return bodies.to_world(bodies.position)[0, links].numpy(), rotation.numpy()


def joined(meshes: list[trimesh.Trimesh]) -> trimesh.Trimesh:
    vertices, faces = trimesh.util.append_faces([mesh.vertices for mesh in meshes], [mesh.faces for mesh in meshes])
    return trimesh.Trimesh(vertices, faces, process=False)


def capsule(start: ArrayLike, end: ArrayLike, radius: float) -> trimesh.Trimesh:
    axis = np.asarray(end) - np.asarray(start)
    pose = trimesh.geometry.align_vectors((0, 0, 1), axis)
    pose[:3, 3] = np.add(start, end) / 2
    return trimesh.creation.capsule(float(np.linalg.norm(axis)), radius, count=(10, 16), transform=pose)


def _capsules(robot: g1.Robot) -> list[tuple[str, trimesh.Trimesh]]:
    shapes = [(link, capsule(start, end, radius)) for link, start, end, radius in g1.CAPSULES]
    for link in robot.links[1:]:
        if np.linalg.norm(link.position) > _BONE_RADIUS:
            # The torso's bones run level, from its axis to the shoulders.
            start = (0.0, 0.0, link.position[2] * (link.parent == "torso_link"))
            shapes.append((link.parent, capsule(start, link.position, _BONE_RADIUS)))
    return [*shapes, ("torso_link", capsule((0, 0, 0), g1.HEAD_OFFSET, _BONE_RADIUS))]


def _visual_meshes(source: Path) -> list[tuple[str, trimesh.Trimesh]]:
    path = source / "g1.xml" if source.is_dir() else source
    try:
        model = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise UserError(f"cannot read the G1's meshes from {path}: {error}") from error
    shapes = []
    for index in np.flatnonzero((model.geom_type == mujoco.mjtGeom.mjGEOM_MESH) & (model.geom_contype == 0)):
        geom = model.geom(index)
        mesh = model.mesh(geom.dataid[0])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
        vertices = vertices @ quat_to_matrix(torch.tensor(geom.quat)).numpy().T + geom.pos
        shapes.append((model.body(geom.bodyid[0]).name, _coarser(vertices, faces)))
    require(any(name in g1.LINK_NAMES for name, _ in shapes), f"{path} has no visual mesh on any link of the G1")
    return shapes


def _coarser(vertices: np.ndarray, faces: np.ndarray) -> trimesh.Trimesh:
    _, kept, merged = np.unique((vertices / _DETAIL).round(), axis=0, return_index=True, return_inverse=True)
    faces = merged[faces]
    return trimesh.Trimesh(vertices[kept], faces[(faces != np.roll(faces, 1, axis=1)).all(1)], process=False)
