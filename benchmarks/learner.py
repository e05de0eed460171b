"""The learner beside the plain transcription of its equations: `python -m benchmarks.learner [--preset P]`."""

from dataclasses import replace

import tyro

from benchmarks.plain import PlainObjective
from pbfm.training.defaults import default_config
from pbfm.training.presets import Preset
from pbfm.training.speed import ready_trainer, update_rate


def main(preset: Preset | None = None, device: str | None = None, seconds: float = 8.0) -> None:
    config = default_config(preset, device, None)
    config = replace(config, device=device or config.device)
    ours = update_rate(ready_trainer(config), seconds)
    trainer = ready_trainer(replace(config, learner=replace(config.learner, precision="fp32", compile="off")))
    trainer.learner.objective.__class__ = PlainObjective
    plain = update_rate(trainer, seconds)
    batch = config.learner.batch
    print(f"pbfm {ours * batch:,.0f} samples/s; plain fp32 {plain * batch:,.0f} samples/s; {ours / plain:.1f} times")


if __name__ == "__main__":
    tyro.cli(main)
