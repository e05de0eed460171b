"""The robot and the terrain as USD files."""

from itertools import combinations
from pathlib import Path

import numpy as np
from mujoco_usd_converter import Converter
from pxr import Sdf, Usd, UsdGeom, UsdPhysics

from pbfm.robot import g1
from pbfm.robot.model import robot_spec
from pbfm.terrains.map import TerrainMap
from pbfm.terrains.shapes import BEDROCK, Box, HeightField

LIFT = -BEDROCK
"""How much higher all is in Isaac Lab (m). Newton 1.6 misplaces a height field whose lowest point is not at zero."""


def write_robot(robot: g1.Robot, folder: Path) -> str:
    """Convert the MuJoCo model, and return the path of the result."""
    spec = robot_spec(robot)
    for actuator in list(spec.actuators):
        spec.delete(actuator)
    # The converter drops collision bits, but keeps excluded pairs.
    for a, b in combinations([body for body in spec.bodies if body.geoms], 2):
        first, second = a.geoms[0], b.geoms[0]
        if not (first.contype & second.conaffinity or second.contype & first.conaffinity):
            spec.add_exclude(bodyname1=a.name, bodyname2=b.name)
    # Newton's solver gives a capsule one contact once its axis is inside a box, so a sole that lands hard would
    # tip in, as it also does on a height field. A slightly smaller sphere within each end catches it.
    for capsule in g1.CAPSULES:
        if g1.LINK_NAMES.index(capsule.link) in g1.FEET:
            foot = spec.body(capsule.link)
            for end in (capsule.start, capsule.end):
                foot.add_geom(pos=end, size=(0.8 * capsule.radius, 0, 0), priority=foot.geoms[0].priority)
    source = folder / "g1.xml"
    source.write_text(spec.to_xml())
    return Converter(scene=False).convert(str(source), str(folder)).path


def write_terrain(terrain: TerrainMap, folder: Path) -> str:
    """One solid per shape: a sole that lands hard would pass through a bare mesh. Returns the file's path."""
    path = str(folder / "terrain.usdc")
    stage = Usd.Stage.CreateNew(path)
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/terrain").GetPrim())
    for index, shape in enumerate(terrain.shapes):
        name = f"/terrain/shape{index}"
        prim = _box(stage, name, shape) if isinstance(shape, Box) else _height_field(stage, name, shape)
        UsdPhysics.CollisionAPI.Apply(prim)
    stage.Save()
    return path


def _box(stage: Usd.Stage, name: str, box: Box) -> Usd.Prim:
    low, high = box.bounds
    cube = UsdGeom.Cube.Define(stage, name)
    cube.CreateSizeAttr(1.0)
    cube.AddTranslateOp().Set(tuple((low + high) / 2 + [0, 0, LIFT]))
    cube.AddScaleOp().Set(tuple(high - low))
    return cube.GetPrim()


def _height_field(stage: Usd.Stage, name: str, field: HeightField) -> Usd.Prim:
    """A mesh, marked for Newton to make a height field of it again.

    Newton's is solid only down to its lowest point, so it gets a skirt to the bedrock, inside its neighbours.
    """
    dx, dy = np.ptp([field.x, field.y], axis=1) / (np.array(field.heights.shape) - 1)
    x, y = (field.x[0] - dx, field.x[1] + dx), (field.y[0] - dy, field.y[1] + dy)
    surface = HeightField(x, y, np.pad(field.heights, 1, constant_values=BEDROCK) + LIFT).mesh()
    mesh = UsdGeom.Mesh.Define(stage, name)
    mesh.CreatePointsAttr(np.asarray(surface.vertices, np.float32))
    mesh.CreateFaceVertexIndicesAttr(np.asarray(surface.faces, np.int32).flatten())
    mesh.CreateFaceVertexCountsAttr([3] * len(surface.faces))
    mesh.GetPrim().CreateAttribute("newton:heightfield:resolution", Sdf.ValueTypeNames.Float).Set(float(min(dx, dy)))
    return mesh.GetPrim()
