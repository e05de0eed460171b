"""The training task: what each world is asked to do, what it earns, and when it starts again."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pbfm.envs.anchor import Anchor
from pbfm.envs.env import Observation, VectorEnv
from pbfm.envs.footing import fitted
from pbfm.envs.instructions import encode_instructions, heading_reward, lead, velocity_reward
from pbfm.envs.match import ERROR_SIZE, Match
from pbfm.envs.resets import Start, lying_down
from pbfm.envs.segments import INTENT, TRACK, Segments, draw_segments
from pbfm.envs.task_config import TaskConfig
from pbfm.motions.library import MotionLibrary
from pbfm.robot import features, g1
from pbfm.robot.rotations import rotate_xy, wrap_angle
from pbfm.state import Stateful
from pbfm.terrains.curriculum import Curriculum

REWARD_NAMES = ("auxiliary", "heading", "velocity", "match")
ERROR_NAMES = ("joint_mae_rad", "velocity_error_mps", "heading_error_rad")
# A guide is the match's errors, the lag (2), and four flags: guided, strict, tracking, intent.
GUIDE_SIZE = ERROR_SIZE + 6
GUIDED_FLAG, TRACK_FLAG, INTENT_FLAG = ERROR_SIZE + 2, ERROR_SIZE + 4, ERROR_SIZE + 5
FALL_DROP = 0.3
"""A robot has fallen when its pelvis clearance is this much less than its reference's (m)."""
_MAX_TILT_ERROR = 0.8
_LAG_DECAY = 0.97
_ANCHOR_FRAME = 2  # of the look-ahead window: a PD target takes about three steps to reach
_DRAW_EVERY = 16


@dataclass(frozen=True)
class TaskStep:
    """N worlds after a step, and what each is asked to do next."""

    observation: Observation
    window: Tensor  # (N, 8, size) body features that the next latent describes
    instructions: Tensor  # (N, 6)
    guide: Tensor  # (N, GUIDE_SIZE) errors from the clip, and the kind of segment: for critics only
    anchor: Tensor  # (N, 29) the action whose joint targets are the clip's coming pose
    rewards: Tensor  # (N, 4) for arriving here, in `REWARD_NAMES` order
    continued: Tensor  # (N,) this step and the one before lie in one episode and one segment
    lost: Tensor  # (N,) a strict world has fallen or lagged
    done: Tensor  # (N,) this observation is its episode's last: the next step resets the world
    tracking: Tensor  # (N,) the world follows a clip frame by frame
    errors: Tensor  # (N, 3) mean joint error (rad), planar velocity error (m/s), heading error (rad)


class TrainingTask(Stateful):
    """Runs a `VectorEnv` through episodes made of `Segments`.

    The next start and segment of every world are drawn ahead, a few steps at a time, so that a reset is
    a masked copy.
    """

    saved = (
        "env",
        "curriculum",
        "segments",
        "upcoming",
        "steps",
        "heading",
        "lag",
        "time_left",
        "fell",
        "done",
    )

    def __init__(self, config: TaskConfig, env: VectorEnv, library: MotionLibrary) -> None:
        self.config, self.env, self.library = config, env, library
        count, device = env.count, env.device
        rank = (torch.arange(count, device=device) + 0.5) / count
        self.guided, self.strict = rank < config.guided, rank < config.strict
        self.curriculum = Curriculum(env.terrain, count, device, config.open_rows)
        self.match = Match(config.match, device)
        self.anchor = Anchor(env.robot, env.motors.actions)
        self.steps = 0
        self.heading = torch.zeros(count, device=device)  # the target, in the world frame
        self.lag = torch.zeros(count, 2, device=device)
        self.time_left = torch.zeros(count, dtype=torch.long, device=device)
        self.fell, self.done = torch.zeros_like(self.guided), torch.zeros_like(self.guided)
        self._draw()
        self.segments = Segments(*(x.clone() for x in self.upcoming))

    def reset(self) -> TaskStep:
        """Start every world. The first episodes differ in length, so that worlds never reset together."""
        step = self._advance(self.env.reset())
        self.time_left = 1 + self.env.random.below(self.time_left)
        return step

    def step(self, action: Tensor) -> TaskStep:
        self.steps += 1
        if self.steps % _DRAW_EVERY == 0:
            self._draw()
        return self._advance(self.env.step(action, reset=self.done))

    def _draw(self) -> None:
        count, random, library = self.env.count, self.env.random, self.library
        self.upcoming = draw_segments(self.config, library, self.guided, random)
        frame = torch.where(self.strict, self.upcoming.frame, library.sample(count, random))
        lying = ~self.strict & random.chance(self.config.lying, count)
        direction, facing = random.symmetric(2, count, size=torch.pi)
        start = lying_down(Start(library.qpos[frame], library.qvel[frame]), lying, direction)
        self.env.set_starts(start, self.curriculum.draw(random), facing)

    def _advance(self, observation: Observation) -> TaskStep:
        fresh, state, yaw = observation.age == 0, observation.features, observation.bodies.heading
        begun = fresh | (self.segments.steps_left <= 0)
        window, target = self._follow(begun, yaw)
        segments = self.segments
        tracking = segments.stride == TRACK

        heading_error = wrap_angle(self.heading - yaw)
        velocity = segments.gain[:, None] * target[:, features.PLANAR_VELOCITY] + segments.offset
        velocity = rotate_xy(velocity, heading_error * ~segments.relative)
        target[:, features.PLANAR_VELOCITY] = velocity
        velocity_error = velocity - state[:, features.PLANAR_VELOCITY]
        self.lag = (_LAG_DECAY * self.lag + g1.CONTROL_DT * velocity_error) * ~begun[:, None]
        difference = target - state
        lift = (features.feet_over_floor(state) - observation.heights.feet) * self.config.footing
        pose = fitted(torch.where(tracking[:, None], window[:, _ANCHOR_FRAME], target)[:, features.JOINTS], lift)
        target[:, features.JOINTS] = fitted(target[:, features.JOINTS], lift)
        errors = self.match.errors(state, observation.heights.feet, target, segments.stride != INTENT)

        fallen = difference[:, features.CLEARANCE] > FALL_DROP
        toppled = difference[:, features.GRAVITY].norm(dim=1) > _MAX_TILT_ERROR
        lost = self.strict & ~begun & (fallen | toppled | (self.lag.norm(dim=1) > self.config.max_lag))
        self._end_episodes(fresh, lost, self.guided & (fallen | toppled))

        flags = torch.stack([self.guided, self.strict, tracking, segments.stride == INTENT], 1)
        guide = torch.cat([errors.clamp(-4, 4), self.lag.clamp(-1, 1) / self.config.max_lag, flags], 1)
        rewards = [
            -observation.penalties.sum(1),
            heading_reward(heading_error, self.config.sharp_heading) * segments.has_heading,
            velocity_reward(velocity_error + lead(velocity, self.config.speed_lead)) * segments.has_velocity,
            self.match.reward(errors, self.config.wide_match) * self.guided,
        ]
        sizes = [
            difference[:, features.JOINTS].abs().mean(1),
            velocity_error.norm(dim=1),
            heading_error.abs(),
        ]
        return TaskStep(
            observation=observation,
            window=window,
            instructions=encode_instructions(heading_error, segments.has_heading, velocity, segments.has_velocity),
            guide=guide * self.guided[:, None],
            anchor=self.anchor(pose, observation.bodies) * self.guided[:, None],
            rewards=torch.stack(rewards, 1),
            continued=~begun,
            lost=lost,
            done=self.done,
            tracking=tracking & self.guided,
            errors=torch.stack(sizes, 1),
        )

    def _follow(self, begun: Tensor, yaw: Tensor) -> tuple[Tensor, Tensor]:
        """Move segments and heading targets on. Returns the look-ahead window and the target features."""
        library, old = self.library, self.segments
        moving = old.stride == TRACK
        mean_turn = library.turn[library.ahead(old.frame, old.stride)].mean(1) * (old.stride == INTENT)
        self.heading = self.heading + torch.where(moving, library.turn[old.frame], mean_turn * old.gain)
        frame = torch.minimum(old.frame + moving, library.last[old.frame])
        self.segments = new = old._replace(frame=frame, steps_left=old.steps_left - 1).replaced(begun, self.upcoming)
        self.heading = torch.where(begun, yaw + new.turn, self.heading)
        window = library.window(new.frame, new.stride)
        return window, torch.where((new.stride == TRACK)[:, None], library.features[new.frame], window.mean(1))

    def _end_episodes(self, fresh: Tensor, lost: Tensor, down: Tensor) -> None:
        """Mark the episodes that end here, and tell the curriculum."""
        self.time_left = torch.where(fresh, self.config.episode_steps, self.time_left - 1)
        self.fell = self.fell & ~fresh | down
        self.done = lost | (self.time_left <= 0)
        # A world that is not strict lies where it fell, and that time earns nothing.
        counts = self.done & self.guided & (self.strict | ~self.fell)
        self.curriculum.record(counts * self.env.age / self.config.episode_steps, self.done & (self.fell | lost))
