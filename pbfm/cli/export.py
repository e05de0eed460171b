"""`pbfm export`."""

import gc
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
    from pbfm.motions.sources import clips_or_starter
    from pbfm.sim2real.export import export, motion_prompt_name

    clips = clips_or_starter(motions, fps) if motions else []
    print("Converting the networks, and checking them against the training policy...", flush=True)
    result = export(policy, out, clips)
    print(f"Wrote {out}. Over {result.steps} steps it is within {result.error:.1e} of the training policy.")
    if clips:
        print("Motion prompts:", ", ".join(map(motion_prompt_name, clips)))


def main(args: list[str]) -> None:
    gc.set_threshold(100_000)  # tracing makes so many objects that collecting them took a fifth of the time
    tyro.cli(export, prog="pbfm export", args=args)
