import re
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from pbfm.cli.main import main
from pbfm.motions.formats.packed import write_packed
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig
from pbfm.terrains.map import TerrainMap
from pbfm.viewer import video
from pbfm.viewer.raytracer import RayTracer
from pbfm.viewer.stage import Moment, ground_mesh
from tests.prompts.random_policy import circling, saved


@pytest.fixture(scope="module")
def play(policy, tmp_path_factory):
    """Runs `pbfm play`, where POLICY and CLIP stand for files, and gives the exit status."""
    folder = tmp_path_factory.mktemp("inputs")
    write_packed(folder / "clip.safetensors", [circling(0.2, speed=2)])
    files = {"POLICY": saved(policy, folder), "CLIP": str(folder / "clip.safetensors")}

    def run(arguments, out):
        words = [re.sub("POLICY|CLIP", lambda name: files[name[0]], word) for word in arguments.split()]
        try:
            return main(["play", *words, "--video", str(out)])
        except SystemExit as stop:
            return stop.code

    return run


def test_a_picture_is_upright_unmirrored_and_shows_the_ghost(figure):
    tracer = RayTracer(figure, ground_mesh(TerrainMap(TerrainConfig(("flat",), (0,)))), (120, 90))
    alone = Moment(0, g1.STANDING)
    ahead = replace(alone, reference=g1.STANDING + 0.6 * np.eye(36)[0])
    plain, haunted = tracer.picture(alone).astype(int), tracer.picture(ahead).astype(int)
    assert plain[0, 0].sum() > plain[-1, 0].sum() + 100  # sky over ground
    rows, columns = np.nonzero((haunted != plain).any(2))
    # The camera stands on the robot's right, so what is ahead of it lies to the right in the picture.
    assert columns.min() > 70 and np.ptp(rows) > 55
    assert ((haunted - plain)[rows, columns] @ [-1, 0, 1]).mean() > 20  # bluer


def test_a_policy_is_filmed_as_mp4(play, tmp_path):
    assert play("POLICY --motion CLIP --heading 30 --terrain boxes --row 5", tmp_path / "new" / "a.mp4") == 0
    reader = imageio_ffmpeg.read_frames(str(tmp_path / "new" / "a.mp4"))
    about, frames = next(reader), [np.frombuffer(frame, np.uint8).astype(int) for frame in reader]
    assert (about["size"], about["fps"], len(frames)) == ((640, 480), 25, 5)
    assert np.abs(frames[-1] - frames[0]).mean() > 1


def test_a_clip_is_filmed_with_no_policy_as_gif(play, tmp_path):
    assert play("--motion CLIP --start 0.08", tmp_path / "a.gif") == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (3, 40)


def test_a_goal_is_shown_as_a_sheet_of_stills(play, tmp_path, monkeypatch):
    monkeypatch.setitem(video.SIZES, ".png", (80, 80))
    assert play("POLICY --goal CLIP:5 --seconds 0.3", tmp_path / "a.png") == 0
    with Image.open(tmp_path / "a.png") as sheet:
        assert sheet.size == (5 * 80, 3 * 80)
        assert np.abs(np.int32(sheet)[40:80, :80] - np.int32(sheet)[-40:, -80:]).mean() > 1


@pytest.mark.parametrize(
    ("arguments", "name", "cause"),
    [
        ("", "a.mp4", "give a POLICY"),
        ("--motion CLIP --heading 10", "a.mp4", "need a POLICY"),
        ("POLICY --motion CLIP --reward stand", "a.mp4", "one of"),
        ("POLICY --goal CLIP", "a.mp4", "FILE:FRAME"),
        ("POLICY --goal CLIP:11", "a.mp4", "0 to 10"),
        ("POLICY --motion CLIP --start 5", "a.mp4", "--start"),
        ("POLICY --motion CLIP --terrain moon", "a.mp4", "moon"),
        ("--motion CLIP --seconds 0", "a.mp4", "more than 0"),
        ("--motion CLIP", "a.avi", ".mp4"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(play, arguments, name, cause, tmp_path, capsys):
    assert play(arguments, tmp_path / name) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / name).exists()
