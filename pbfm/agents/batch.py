"""One update's data: replay transitions, clip windows, and every random draw that the update makes."""

from typing import NamedTuple

import torch
from torch import Tensor

from pbfm.agents.config import LearnerConfig
from pbfm.agents.mirror import Mirror
from pbfm.agents.model import Backward
from pbfm.agents.replay import Replay, Step, Transitions
from pbfm.envs.config import EnvConfig
from pbfm.envs.instructions import encode_instructions
from pbfm.envs.segments import INTENT, TRACK, draw_strides
from pbfm.envs.task import GUIDED_FLAG, INTENT_FLAG, TRACK_FLAG
from pbfm.envs.task_config import TaskConfig
from pbfm.motions.library import LOOK_AHEAD, MotionLibrary
from pbfm.robot import features, g1
from pbfm.robot.rotations import rotate_xy
from pbfm.sampling import Sampler

_GOAL_SHARE, _CLIP_SHARE = 0.2, 0.6
_NOISE_CLIP = 0.3


class Batch(NamedTuple):
    """With the randomness drawn here, an update is a plain function of this and the weights."""

    transitions: Transitions
    depth: Tensor | None  # (n, 8, 18, 32) at `now`, when the actor is to be trained
    next_depth: Tensor | None  # the same at `then`, unless stored depth features are reused
    windows: Tensor  # (w, 8, size) body features from clips
    intents: Tensor | None  # (m, 8, size) the coming second of the first rows' clips, when the actor is to be trained
    relabelled: Tensor  # (n,)
    # A row's candidate latent is row `source` of: B of each reached state, each window's latent, `directions`.
    source: Tensor  # (n,)
    directions: Tensor  # (n, d) Gaussian
    instructions: Tensor  # (2, n, 6) the candidate's, now and one step on
    noise: Tensor  # (2, n, 29) on the action, and on the next action
    mix: Tensor  # (8 w, 1) where the gradient penalty is taken


class BatchSampler:
    """Draws `Batch`es from replay and from the clips."""

    def __init__(
        self,
        config: LearnerConfig,
        env: EnvConfig,
        task: TaskConfig,
        replay: Replay,
        library: MotionLibrary,
        backward: Backward,
    ) -> None:
        """`backward` gives mirrored rows their latents."""
        self.config, self.task, self.replay, self.library, self.backward = config, task, replay, library, backward
        self.mirror = Mirror(env, replay.values.device)

    def __call__(self, with_depth: bool, random: Sampler) -> Batch:
        config, library, n = self.config, self.library, self.config.batch
        relabelled = random.chance(config.relabel, n)
        longest = torch.where(relabelled, 1, config.horizon)
        transitions = self.replay.sample(longest, config.horizon, config.discount, random)
        frame, stride = (
            library.sample(config.windows, random),
            draw_strides(self.task, config.windows, random),
        )

        kind, row = random.uniform(n), random.below(torch.full_like(longest, n))
        window = row % config.windows
        from_clip = (kind >= _GOAL_SHARE) & (kind < _GOAL_SHARE + _CLIP_SHARE)
        source = torch.where(from_clip, n + window, row + (n + config.windows) * (kind >= _GOAL_SHARE))
        rows = transitions.rows
        depth = self.replay.depth(rows[0]) if with_depth else None
        next_depth = None if config.reuse_depth_codes and not config.mirror else self.replay.depth(rows[1])
        intents = self._intents(rows[0, : n // 4]) if with_depth and config.distillation else None
        batch = Batch(
            transitions=transitions,
            depth=depth,
            next_depth=next_depth,
            windows=library.window(frame, stride),
            intents=intents,
            relabelled=relabelled,
            source=source,
            directions=random.normal(*transitions.now.latent.shape),
            instructions=self._instructions(transitions, frame[window], from_clip & (stride[window] == TRACK)),
            noise=(config.noise * random.normal(2, n, g1.NUM_JOINTS)).clamp(-_NOISE_CLIP, _NOISE_CLIP),
            mix=random.uniform(config.windows * LOOK_AHEAD, 1),
        )
        if config.mirror:
            self._mirror_even_rows(batch)
        return batch

    @torch.no_grad()
    def _mirror_even_rows(self, batch: Batch) -> None:
        """In place, and only those that follow a clip: any other latent has no known mirror image."""
        transitions, mirror = batch.transitions, self.mirror
        chosen = transitions.now.guide[::2, GUIDED_FLAG] > 0
        for step, rows in zip((transitions.now, transitions.then), transitions.rows, strict=True):
            even = Step(*(x[::2] for x in step))
            for field, image in zip(even, self._mirrored(even, rows[::2], chosen), strict=True):
                field.copy_(image)
        for values, flip in (
            (transitions.reached, mirror.features),
            (batch.intents, mirror.features),
            (batch.depth, mirror.depth),
            (batch.next_depth, mirror.depth),
        ):
            if values is not None:
                values[::2] = flip(values[::2], chosen[: len(values[::2])])

    def _mirrored(self, step: Step, rows: Tensor, chosen: Tensor) -> Step:
        stride = TRACK * step.guide[:, TRACK_FLAG] + INTENT * step.guide[:, INTENT_FLAG]
        window = self.mirror.features(self.library.window(self.replay.clip_frames(rows), stride.long()), chosen)
        latent = torch.where(chosen[:, None], self.backward.describe(window), step.latent)
        return self.mirror.step(step, chosen)._replace(latent=latent)

    def _intents(self, rows: Tensor) -> Tensor:
        return self.library.window(self.replay.clip_frames(rows), torch.full_like(rows, INTENT))

    def _instructions(self, transitions: Transitions, frame: Tensor, valid: Tensor) -> Tensor:
        """Those of a clip that is aligned to the robot at `frame`, now and one step on."""
        drift = self.library.turn[frame] - (transitions.then.heading - transitions.now.heading)[:, 0]
        error = torch.cat([torch.zeros_like(drift), drift])
        velocity = self.library.features[:, features.PLANAR_VELOCITY][torch.cat([frame, frame + 1])]
        valid = valid.repeat(2)
        return encode_instructions(error, valid, rotate_xy(velocity, error), valid).unflatten(0, (2, -1))
