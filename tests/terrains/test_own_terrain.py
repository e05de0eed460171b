import json
import sys
from dataclasses import asdict

import numpy as np
import pytest
import torch
import trimesh

from pbfm.cli.main import main
from pbfm.errors import UserError
from pbfm.settings import from_dict
from pbfm.terrains.config import TerrainConfig
from pbfm.terrains.curriculum import Curriculum
from pbfm.terrains.lookup import register_family
from pbfm.terrains.map import TerrainMap
from pbfm.terrains.meshes import write_mesh
from pbfm.terrains.shapes import Box, HeightField

X, Y = np.meshgrid(*[np.arange(-1.975, 2, 0.05)] * 2)
SCRIPT = """
from pathlib import Path
from pbfm.terrains.shapes import Box

Path(__file__).with_name("ran").touch()

def kerb(difficulty, rng):
    return [Box((0, 1), (-2, 2), 0.1 + 0.1 * difficulty)]
"""


def tile(family, row=9):
    return TerrainConfig((str(family),), (row,))


def block(low, high):
    return trimesh.creation.box(bounds=[low, high])


def sheet(function, half):
    """An open surface z = function(x, y)."""
    x, y = np.meshgrid(*[np.linspace(-half, half, 57)] * 2, indexing="ij")
    mesh = HeightField((-half, half), (-half, half), function(x, y)).mesh()
    return trimesh.Trimesh(mesh.vertices[: x.size], mesh.faces[: 2 * 56**2])


@pytest.fixture
def saved(tmp_path):
    def save(*parts, suffix=".ply"):
        write_mesh(trimesh.util.concatenate(parts), tmp_path / f"mine{suffix}")
        return tmp_path / f"mine{suffix}"

    return save


def test_a_function_gets_a_floor_around_its_shapes(surface, assert_one_shape):
    def yard(difficulty, rng):
        table = HeightField((-1.5, -0.5), (-1, 1), 0.3 + 0.02 * rng.random((6, 11)))
        return [table, Box((0.5, 1), (0, 1), -0.3 * difficulty), HeightField((1, 2), (-2, -1), np.full((2, 2), 0.1))]

    config = tile(register_family("yard", yard))
    np.testing.assert_allclose(surface(config)([-1, 0.7, 1.5, 0], [0, 0.5, -1.5, 0]), [0.31, -0.3, 0.1, 0], atol=0.011)
    assert_one_shape(config)
    both = TerrainMap(TerrainConfig(("flat", *config.families), (0,)))
    assert Curriculum(both, 100, torch.device("cpu")).family.sum() == pytest.approx(50, abs=2)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        (None, "must return a list"),
        ([Box((0, 3), (0, 1), 0.1)], "within ±2"),
        ([Box((1, 0), (0, 1), 0.1)], "rising range"),
        ([Box((0, 1), (0, 1), -2)], "above -1.5"),
        ([Box((0, 1), (0, 1), np.nan)], "nan"),
        ([Box((0, 1), (0, 1), 0.1)] * 501, "limit is 500"),
        ([HeightField((0, 1), (0, 1), np.eye(50))], "0.1 m or more"),
        ([HeightField((0, 1), (0, 1), np.ones(5))], "of shape"),
    ],
)
def test_bad_shapes_are_refused(shapes, cause):
    with pytest.raises(UserError, match=cause):
        TerrainMap(tile(register_family("bad", lambda difficulty, rng: shapes)))


def test_a_script_runs_only_when_the_command_line_names_it(tmp_path, monkeypatch, surface):
    (tmp_path / "mine.py").write_text(SCRIPT)
    name = f"{tmp_path}/mine.py:kerb"
    loaded = from_dict(TerrainConfig, json.loads(json.dumps(asdict(tile(name)))))
    monkeypatch.setattr(sys, "argv", ["pbfm", "train", "--resume", "--out", str(tmp_path)])
    with pytest.raises(UserError, match="name it on the command line"):
        TerrainMap(loaded)
    assert not (tmp_path / "ran").exists()

    for words in (["--terrain", name], [f"--terrain={name}"]):
        monkeypatch.setattr(sys, "argv", ["pbfm", "play", *words])
        np.testing.assert_allclose(surface(loaded)([0.5, -0.5], 0), [0.2, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.obj", "no such file"),
        ("gone.py:f", "no such file"),
        ("mine.py:f", "no function"),
        ("python:f", "register"),
    ],
)
def test_a_missing_family_matters_only_once_the_map_is_built(tmp_path, monkeypatch, name, cause):
    (tmp_path / "mine.py").write_text(SCRIPT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["pbfm", name])
    config = tile(name)
    with pytest.raises(UserError, match=cause):
        TerrainMap(config)


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".stl", ".glb"])
def test_a_concave_mesh_keeps_its_hollow_and_its_upright_sides(saved, surface, assert_one_shape, suffix):
    base, left = block((10, 20, 0), (12, 21, 0.1)), block((10, 20, 0.1), (10.5, 21, 0.4))
    config = tile(saved(base, left, block((11.5, 20, 0), (12, 21, 0.25)), suffix=suffix))
    expected = np.select([(abs(X) > 1) | (abs(Y) > 0.5), X < -0.5, X > 0.5], [0, 0.4, 0.25], 0.1)
    np.testing.assert_allclose(surface(config)(X, Y), expected, atol=1e-4)
    assert all(isinstance(shape, Box) for shape in TerrainMap(config).shapes)
    assert_one_shape(config)


@pytest.mark.parametrize("inside_out", [False, True])
def test_a_curved_sheet_becomes_a_height_field_that_meets_the_rim(saved, surface, assert_one_shape, inside_out):
    def bowl(x, y):
        return 120 - 0.4 * np.cos(x * np.pi / 4) * np.cos(y * np.pi / 4)

    mesh = sheet(bowl, 2)
    config = tile(saved(trimesh.Trimesh(mesh.vertices, mesh.faces[:, :: -1 if inside_out else 1])))
    np.testing.assert_allclose(surface(config)(X, Y), bowl(X, Y) - 120, atol=0.008)
    assert_one_shape(config)


def test_steps_stay_upright_beside_a_mound(saved, surface, assert_one_shape):
    def mound(x, y):
        return 0.15 * (1 - x * x).clip(0) * (1 - y * y).clip(0)

    config = tile(saved(sheet(mound, 2), block((1.45, -1, 0), (1.85, 1, 0.2))))
    expected = mound(X, Y) + 0.2 * ((abs(X - 1.65) < 0.2) & (abs(Y) < 1))
    np.testing.assert_allclose(surface(config)(X, Y), expected, atol=0.008)
    assert_one_shape(config)


def test_the_rows_show_the_parts_of_a_large_mesh(saved, surface, capsys):
    path = saved(block((0, 0, -1), (8, 4, 0)), block((1, 1, 0), (3, 3, 0.1)), block((5, 1, 0), (7, 3, 0.3)))
    np.testing.assert_allclose([surface(tile(path, row))([0], [0]) for row in (0, 9)], [[0.1], [0.3]], atol=1e-5)
    assert "cut into 2 parts" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([block((0, 0, 0), (0.1, 0.1, 0.7)), block((0, 0, 0.7), (1, 1, 0.75))], r"overhang.* 0\.70 m up"),
        ([block((0, 0, -1), (3, 3, -0.9)), block((1, 1, -0.5), (2, 2, -0.4))], "overhang"),
        ([block((0, 0, 0), (3000, 3000, 100))], "expected metres"),
        ([block((0, 0, 0), (1, 1, 9))], "up to 5 m"),
    ],
)
def test_what_terrain_cannot_be_is_refused(saved, parts, cause):
    with pytest.raises(UserError, match=cause):
        TerrainMap(tile(saved(*parts)))


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".stl", ".glb"])
@pytest.mark.parametrize("kept", [0, 60])
def test_a_truncated_mesh_file_is_refused(saved, suffix, kept):
    path = saved(block((0, 0, 0), (1, 1, 0.1)), suffix=suffix)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match="mine"):
        TerrainMap(tile(path))


def test_the_command_does_not_overwrite_the_mesh_that_it_reads(saved):
    path = saved(block((0, 0, 0), (1, 1, 0.1)), suffix=".obj")
    before = path.read_bytes()
    assert main(["terrain", "--families", str(path), "--out", str(path.with_suffix(".png"))]) == 2
    assert path.read_bytes() == before
