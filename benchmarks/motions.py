"""Times motion loading, and compares our retargeting of one LaFAN1 take with Unitree's.

python benchmarks/motions.py LAFAN_FOLDER [--bvh dance1_subject2.bvh]
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tyro

from pbfm.motions.formats.csv import write_csv
from pbfm.motions.formats.packed import write_packed
from pbfm.motions.geometry import link_frames, sole_corners
from pbfm.motions.inspection import foot_slide
from pbfm.motions.loading import load_clips
from pbfm.motions.retargeting.bone_map import read_bone_map
from pbfm.motions.retargeting.bvh import read_bvh
from pbfm.motions.retargeting.retargeter import Retargeter
from pbfm.motions.starter import starter_clips
from pbfm.robot import g1


def timed[T](label: str, work: Callable[..., T], *args: object) -> T:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*args)
    print(f"{label}: {time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)")
    return result


def loading(lafan: Path) -> None:
    walk = timed("starter set", starter_clips)[2]
    clips = timed("LaFAN as CSV", load_clips, [lafan])
    with tempfile.TemporaryDirectory() as name:
        write_packed(Path(name, "lafan.safetensors"), clips)
        timed("LaFAN packed", load_clips, [Path(name, "lafan.safetensors")])
        files = [Path(name, f"{index}.csv") for index in range(1000)]
        write_csv(files[0], walk.qpos[:250])
        for file in files[1:]:
            file.write_bytes(files[0].read_bytes())
        for count in (100, 1000):
            timed(f"{count} CSV files of 250 frames", load_clips, files[:count], walk.fps)


def retargeting(bvh: Path, reference: Path) -> None:
    human, (theirs,) = read_bvh(bvh), load_clips([reference])
    retargeter = Retargeter(read_bone_map(), human.names, human.fps)
    poses, seconds = [], []
    for frame in zip(human.positions, human.rotations, strict=True):
        start = time.process_time()
        poses.append(retargeter.step(*frame))
        seconds.append(time.process_time() - start)
    slow = np.quantile(seconds, 0.99) * 1e3
    print(f"retargeting: {1 / np.mean(seconds):.0f} frames per second of CPU, 99% of frames within {slow:.1f} ms")

    ours = np.array(poses)
    distance = np.linalg.norm(link_frames(ours)[0] - link_frames(theirs.qpos)[0], axis=-1).mean(0) * 100
    print(f"from Unitree's: hands {distance[g1.HANDS].mean():.1f} cm, feet {distance[g1.FEET].mean():.1f} cm")
    for label, qpos in (("ours", ours), ("Unitree's", theirs.qpos)):
        corners = sole_corners(qpos)
        acceleration = np.abs(np.diff(qpos[:, 7:], 2, axis=0)).mean() * human.fps**2
        print(
            f"{label}: foot sliding {foot_slide(corners, human.fps):.3f} m/s, deepest sole "
            f"{corners[..., 2].min() * 100:.1f} cm, mean joint acceleration {acceleration:.0f} rad/s²"
        )


def main(lafan: Path, /, bvh: Path | None = None) -> None:
    """Time motion loading and, given a BVH file, retargeting.

    Args:
        lafan: The folder that `pbfm motions fetch lafan` fills.
        bvh: One of the original LaFAN1 takes, under its own name.
    """
    loading(lafan)
    if bvh:
        retargeting(bvh, lafan / f"{bvh.stem}.csv")


if __name__ == "__main__":
    tyro.cli(main)
