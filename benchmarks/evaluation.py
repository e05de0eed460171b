"""Times evaluation beside the bare environment, reward inference beside a plain loop, and play beside real time.

python benchmarks/evaluation.py [POLICY]

Figures are per second of this process's CPU time, on one thread.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import torch
import tyro
from torch import Tensor

from pbfm.agents.policy import Policy
from pbfm.envs.env import Observation
from pbfm.evaluation.config import EvalConfig
from pbfm.evaluation.controller import Cue, PolicyController, library_for
from pbfm.evaluation.metrics import TRACKING_MEASURES, tracking_metrics
from pbfm.evaluation.results import Results, trial_rows
from pbfm.evaluation.rollouts import Rollouts
from pbfm.evaluation.windows import Windows
from pbfm.motions.clip import Clip
from pbfm.motions.starter import starter_clip
from pbfm.prompts.inference import EmbeddedStates
from pbfm.prompts.rewards import PUBLISHED_TASKS
from pbfm.viewer.controls import controls_for
from pbfm.viewer.figure import Figure
from pbfm.viewer.page import LocalServer, Page
from pbfm.viewer.playback import PolicyPlayback, Request
from pbfm.viewer.stage import FRAME_HZ
from pbfm.viewer.video import write_video


def seconds(work: Callable[..., object], *args: object) -> float:
    start = time.process_time()
    work(*args)
    return time.process_time() - start


class Recorder(PolicyController):
    """Keeps its targets, so that the bare environment can be driven through the same motion."""

    targets: list[Tensor]

    def act(self, observation: Observation, cue: Cue) -> Tensor:
        self.targets.append(super().act(observation, cue))
        return self.targets[-1]


def evaluation(policy: Policy, clip: Clip, out: Path) -> None:
    config, controller = EvalConfig(num_envs=210), Recorder(policy)
    tiles = config.tiles("all")
    short = replace(clip, qpos=clip.qpos[100:176])
    windows = Windows([short], partial(library_for, controller), config, 1, whole_only=False)
    rollouts = Rollouts(controller, windows.library, tiles, config.num_envs, config)
    results, env = Results(TRACKING_MEASURES, {"by_terrain": "terrain"}), rollouts.env
    batches, memory = rollouts.run(windows.trials(tiles, 10**6)), []

    def evaluate() -> None:
        trials, trajectory = next(batches)
        record(trial_rows(trials, lambda trial: windows.labels[trial.frame], tracking_metrics(trajectory)))

    def bare() -> None:
        env.reset()
        for target in controller.targets:
            env.step(env.motors.actions.action(target))

    results.about |= {"protocol": "tracking", "controller": "benchmark", "settings": {}}
    with results.recording(out, 10**6) as record:
        controller.targets = []
        full, alone, steps = seconds(evaluate), seconds(bare), len(controller.targets) * env.count
        print(f"evaluation: {steps / full:,.0f} steps/s, {alone / full:.0%} of the bare {steps / alone:,.0f}")
        brief = (trial._replace(steps=2) for trial in windows.trials(tiles, 10**6))
        batches = rollouts.run(brief)
        for _ in range(25):
            controller.targets = []
            evaluate()
            memory.append(psutil.Process().memory_info().rss / 2**20)
    print(f"memory: {memory[4]:.0f} MB after {6 * env.count:,} trials, {memory[-1]:.0f} MB after {26 * env.count:,}")


def inference(policy: Policy, count: int = 100_000) -> None:
    states = EmbeddedStates(policy, policy.states[torch.arange(count) % len(policy.states)])
    times = sorted(1000 * seconds(states.latent, task) for task in PUBLISHED_TASKS.values())
    one = EmbeddedStates(policy, policy.states[:1]).states
    loop = seconds(lambda: [PUBLISHED_TASKS["walk_forward"](one) for _ in range(1000)]) * count / 1000
    print(
        f"reward inference, {count:,} states: median {times[len(times) // 2]:.0f} ms, slowest {times[-1]:.0f} ms; "
        f"a loop over states, scaled from 1,000: {loop:.0f} s"
    )


def play(policy: Policy, clip: Clip, out: Path) -> None:
    playback = PolicyPlayback(policy, Request(clip), "stairs_up", 4)
    figure, server = Figure(playback.robot), LocalServer(0)
    page, controls = Page(server, playback, figure), controls_for(server.gui, playback, [clip])
    live = seconds(lambda: [page.advance(controls) for _ in range(3 * FRAME_HZ)])
    server.stop()
    print(f"play, with no browser attached: {3 / live:.1f} x real time")
    print(f"video, less encoding: {FRAME_HZ / seconds(write_video, playback, figure, out / 'a.mp4', 1):.1f} frames/s")


def main(policy: tyro.conf.Positional[str] = "builtin") -> None:
    torch.set_num_threads(1)
    loaded, walk = Policy.load(policy), starter_clip("walk")
    with tempfile.TemporaryDirectory() as folder:
        evaluation(loaded, walk, Path(folder))
        inference(loaded)
        play(loaded, walk, Path(folder))


if __name__ == "__main__":
    tyro.cli(main)
