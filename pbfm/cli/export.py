"""`pbfm export`."""

from pathlib import Path

import tyro


def export(policy: str, /, out: Path, motions: tuple[Path, ...] = (), fps: float | None = None) -> None:
    """Write a policy as a bundle for the robot, unless the bundle would act differently.

    Args:
        policy: A run folder, a policy file, a bundle or builtin.
        out: The bundle's folder, which must not exist yet.
        motions: Motion files and folders to store as named prompts, for `pbfm deploy --prompt`.
        fps: Frame rate of the files that store none.
    """
    from pbfm.motions.loading import load_clips
    from pbfm.sim2real.export import export

    clips = load_clips(motions, fps) if motions else []
    result = export(policy, out, clips)
    print(f"Wrote {out}. Over {result.steps} steps it is within {result.error:.1e} of the training policy.")
    if clips:
        print("Motion prompts:", ", ".join(clip.name for clip in clips))


def main(args: list[str]) -> None:
    tyro.cli(export, prog="pbfm export", args=args)
