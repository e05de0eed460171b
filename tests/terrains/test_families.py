import numpy as np
import pytest
import torch
import trimesh

from pbfm.cli.main import main
from pbfm.errors import UserError
from pbfm.sampling import Sampler
from pbfm.terrains.config import FAMILY_NAMES, TerrainConfig
from pbfm.terrains.curriculum import Curriculum
from pbfm.terrains.ground import Ground
from pbfm.terrains.map import TILE, TerrainMap

CELLS = np.meshgrid(*[np.arange(-1.975, 2, 0.05)] * 2)
NODES = np.meshgrid(*[np.linspace(-1.9999, 1.9999, 21)] * 2)
CENTRE = np.meshgrid(*[np.linspace(-0.59, 0.59, 7)] * 2)
rows = pytest.mark.parametrize("row", [0, 4, 9])


@rows
@pytest.mark.parametrize(("family", "sign"), [("stairs_down", 1), ("stairs_up", -1)])
def test_stairs_have_five_risers_and_30_cm_treads(surface, family, sign, row):
    inward = 2 - np.maximum(*np.abs(CELLS))
    expected = sign * (0.1 + 0.1 * row / 9) * np.minimum(np.ceil(inward / 0.3), 5)
    np.testing.assert_allclose(surface(TerrainConfig((family,), (row,)))(*CELLS), expected, atol=1e-5)


@rows
def test_the_other_families_have_the_published_heights(surface, row):
    d = row / 9
    rough, platforms, slope, boxes = (
        surface(TerrainConfig((family,), (row,))) for family in ("rough", "platforms", "slope", "boxes")
    )
    assert (rough(*NODES).min(), rough(*NODES).max()) == pytest.approx((0, 0.02 + 0.04 * d), abs=1e-4)

    most = 0.03 + 0.07 * d
    np.testing.assert_allclose(platforms(*CENTRE), most, atol=1e-5)
    assert -most <= platforms(*CELLS).min() < -most / 2 and platforms(*CELLS).max() < most + 1e-5

    hollow = np.minimum((1 - abs(NODES[0]) / 2) * (1 - abs(NODES[1]) / 2), (1 - 0.6 / 2) ** 2)
    np.testing.assert_allclose(slope(*NODES), -0.2 * d * 2 * hollow, atol=1e-4)

    assert set((boxes(*CELLS) / (0.05 + 0.1 * d)).round(3).flat) == {-1, -0.5, 0, 0.5, 1}
    np.testing.assert_allclose(boxes(*CENTRE), 0, atol=1e-5)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_collision_camera_and_raster_share_one_shape_inside_a_level_rim(family, surface, assert_one_shape):
    config = TerrainConfig((family,), (9,))
    assert_one_shape(config)
    along, rim = np.meshgrid(np.linspace(-5, 5, 101), [-5.4, -2.5, -2.01, 2.01, 2.5, 5.4])
    np.testing.assert_allclose(surface(config)([along, rim], [rim, along]), 0, atol=1e-5)


def test_a_tile_depends_on_its_seed_and_not_on_the_other_tiles(surface):
    alone = surface(TerrainConfig(("boxes",), (5,)))(*CELLS)
    among = surface(TerrainConfig(("rough", "boxes"), (2, 9, 5)))(CELLS[0] + 10, CELLS[1] + 5)
    np.testing.assert_allclose(among, alone, atol=1e-5)
    assert np.abs(surface(TerrainConfig(("boxes",), (5,), seed=1))(*CELLS) - alone).max() > 0.05


def test_robots_are_shared_out_as_published_and_start_all_over_their_tiles():
    curriculum = Curriculum(TerrainMap(TerrainConfig(rows=(0,))), 1000, torch.device("cpu"))
    curriculum.level.zero_()
    x, y = curriculum.draw(Sampler(0, "cpu")).T
    np.testing.assert_allclose((y // 5).long().bincount() / 1000, [0.2, 0.1, 0.2, 0.2, 0.1, 0.1, 0.1], atol=0.01)
    assert 0 <= x.min() < 0.1 and 4.9 < x.max() <= 5


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"families": ("stairs",)}, "choose from flat"), ({"rows": (10,)}, "0 to 9"), ({"rows": ()}, "at least one")],
)
def test_bad_settings(settings, cause):
    with pytest.raises(UserError, match=cause):
        TerrainConfig(**settings)


def test_the_command_writes_a_mesh_and_a_picture(tmp_path, capsys):
    assert main(["terrain", "--out", str(tmp_path / "new/map.ply"), "--families", "stairs_down", "--rows", "9"]) == 0
    np.testing.assert_allclose(trimesh.load_mesh(tmp_path / "new/map.ply").bounds, [[-3, -3, -1.5], [8, 8, 1]])
    assert (tmp_path / "new/map.png").read_bytes().startswith(b"\x89PNG")
    assert main(["terrain", "--out", str(tmp_path / "map.txt")]) == 2
    assert "must end in" in capsys.readouterr().err


def test_worlds_earn_rows_by_lasting_and_lose_them_by_failing_soon():
    terrain = TerrainMap(TerrainConfig(("flat", "stairs_up"), (0, 1, 2)))
    curriculum = Curriculum(terrain, 3, torch.device("cpu"))
    for _ in range(5):
        curriculum.record(torch.tensor([1.0, 0.6, 0.1]), torch.tensor([False, True, True]))
    assert curriculum.level.tolist() == pytest.approx([2, 0.5, -1])


@pytest.mark.parametrize(("open_rows", "rows"), [(0, {0}), (2, {0, 1}), (9, {0, 1, 2})])
def test_worlds_start_on_the_rows_that_are_open(open_rows, rows):
    terrain, cpu = TerrainMap(TerrainConfig(("flat", "slope"), (0, 4, 9))), torch.device("cpu")
    row, family = (Curriculum(terrain, 100, cpu, open_rows).draw(Sampler(0, cpu)) // TILE).T
    assert set(row.tolist()) == rows
    assert family.any() == bool(open_rows)


def test_rays_that_are_shared_among_threads_come_back_in_order(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    ground = Ground(TerrainMap(TerrainConfig(("flat",), (0,))).mesh, torch.device("cpu"))
    origins = torch.rand(50_001, 3, generator=torch.Generator().manual_seed(0)) + 0.1
    down = torch.tensor([0.0, 0.0, -1.0]).expand_as(origins)
    torch.testing.assert_close(ground.cast(origins, down, 2.0), origins[:, 2])
