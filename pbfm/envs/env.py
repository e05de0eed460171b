"""The vector environment: N robots on one terrain, stepped together on torch tensors."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pbfm.envs.camera import DepthCamera
from pbfm.envs.config import EnvConfig
from pbfm.envs.heights import Heights, HeightSensor
from pbfm.envs.motors import Motors
from pbfm.envs.penalties import CONTACT_THRESHOLD, Penalties
from pbfm.envs.resets import Start, place
from pbfm.envs.sim.engines import Engine, simulator
from pbfm.envs.sim.protocol import CONTACT_LINKS, Push
from pbfm.robot import features, g1
from pbfm.robot.kinematics import Bodies, Kinematics
from pbfm.sampling import Sampler
from pbfm.state import Stateful
from pbfm.terrains.ground import Ground
from pbfm.terrains.map import TILE, TerrainMap

SENSED_SIZE = features.PROPRIO_SIZE + g1.NUM_JOINTS
"""One step of what the robot knows about itself: proprioception, then the action last applied."""
_NOISE = [0.01] * 29 + [0.5] * 29 + [0.05] * 3 + [0.2 * features.GYRO_SCALE] * 3
_DIVERGED = 1e3  # no position (m) or velocity (m/s, rad/s) of a sound world comes near this


@dataclass(frozen=True)
class Observation:
    """All that is known about N worlds after a step."""

    # What the robot senses.
    sensed: Tensor  # (N, 1 + history, 93), newest first, noisy; zero before the episode
    depth: Tensor  # (N, 18, 32) uint8, the newest frame to have arrived, which after a reset may be the last episode's
    depth_arrived: Tensor  # (N,) whether it arrived in this step, and belongs to this episode
    # Privileged, and free of noise.
    bodies: Bodies
    features: Tensor  # (N, size) body features
    heights: Heights
    foot_contact: Tensor  # (N, 2)
    penalties: Tensor  # (N, 6) of the step that led here
    # Bookkeeping.
    age: Tensor  # (N,) steps since the episode began; 0 on its first observation
    diverged: Tensor  # (N,) the world went non-finite, and this is the first observation of a new episode


def push_history(history: Tensor, newest: Tensor, fresh: Tensor) -> Tensor:
    """Put `newest` (N, size) at the front of `history` (N, steps, size), which `fresh` worlds forget."""
    return torch.cat([newest[:, None], history[:, :-1] * ~fresh[:, None, None]], 1)


class VectorEnv(Stateful):
    """Episodes end only when the caller says so, so a last observation is never lost to a reset.

    A robot that leaves the map re-enters on the other side, across flat ground.
    """

    saved = (
        *("sim", "random", "motors", "camera", "start_qpos", "start_qvel"),
        *("joint_velocity", "link_velocity", "action", "sensed", "age", "kick_in"),
    )

    def __init__(
        self,
        config: EnvConfig,
        count: int,
        *,
        seed: int = 0,
        device: torch.device | str = "cpu",
        engine: Engine = "mujoco",
        robot: g1.Robot | None = None,
        stay_on_tile: bool = False,
    ) -> None:
        """`robot` replaces the variant's, say for other gains. With `stay_on_tile` each tile wraps alone."""
        self.config, self.count, self.stay_on_tile = config, count, stay_on_tile
        self.device = device = torch.device(device)
        self.robot = robot = robot or g1.g1(config.variant)
        self.random = random = Sampler(seed, device)
        self.terrain = TerrainMap(config.terrain)
        self.ground = Ground(self.terrain.mesh, device)
        self.kinematics = Kinematics(robot).to(device)
        self.describe = features.BodyFeatures(config.features).to(device)
        self.measure_heights = HeightSensor(config.scan, self.ground, device)
        self.penalise = Penalties(config.penalties, robot, device)

        spread = config.randomisation
        self.sim = simulator(engine, robot, self.terrain, config.physics, count, device)
        self.sim.set_bodies(
            1 + random.symmetric(count, len(robot.links), size=spread.mass),
            random.symmetric(count, 3, size=spread.com),
            random.uniform(count, low=spread.friction[0], high=spread.friction[1]),
        )
        self.motors = Motors(robot, spread, random, count)
        self.camera = DepthCamera(config.camera, spread.sensors, self.ground, self.kinematics, random, count)
        self._noise = spread.sensors * torch.tensor(_NOISE, device=device)
        self._contact_links = torch.tensor(CONTACT_LINKS, device=device)
        self._kick = spread.push * torch.tensor([1.0, 1.0, 0.0, 1.0, 1.0, 1.0], device=device)
        self._extent = torch.tensor((TILE, TILE) if stay_on_tile else self.terrain.size, device=device).float()

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(count, *shape, device=device)

        self.start_qpos, self.start_qvel = zeros(36), zeros(35)
        self.joint_velocity, self.link_velocity = zeros(g1.NUM_JOINTS), zeros(len(CONTACT_LINKS), 3)
        self.action, self.sensed = zeros(g1.NUM_JOINTS), zeros(1 + config.history, SENSED_SIZE)
        self.age = zeros().long()
        self.kick_in = self._kick_delay() * random.uniform(count)

    def set_starts(self, start: Start, position: Tensor, facing: Tensor) -> None:
        """Say how each world's next episode begins: flat-ground states, `place`d on the terrain."""
        self.start_qpos, self.start_qvel = place(start, position, facing, self.kinematics, self.ground)

    def reset(self) -> Observation:
        """Begin a new episode in every world."""
        everyone = torch.ones(self.count, dtype=torch.bool, device=self.device)
        self.sim.write(everyone, self.start_qpos, self.start_qvel)
        contact = torch.zeros_like(self.link_velocity)
        return self._observe(self.start_qpos, self.start_qvel, contact, self.action, everyone, ~everyone)

    def step(self, action: Tensor, reset: Tensor | None = None, push: Push | None = None) -> Observation:
        """Apply actions (N, 29) for 20 ms. The worlds in `reset` (N,) begin a new episode instead."""
        qpos, qvel, contact = self.sim.step(self.motors.drive(action, self.joint_velocity), push)
        checked = torch.cat([qpos, qvel, contact.flatten(1) / self.robot.weight, action], 1)
        diverged = ~(checked.abs().amax(1) < _DIVERGED)
        fresh = diverged if reset is None else diverged | reset

        self.kick_in = self.kick_in - 1
        kicked = self.kick_in <= 0
        self.kick_in = torch.where(kicked, self._kick_delay(), self.kick_in)
        qvel[:, :6] += kicked[:, None] * self._kick * self.random.symmetric(self.count, 6)

        corner = self.start_qpos[:, :2] // TILE * TILE if self.stay_on_tile else 0.0
        laps = (qpos[:, :2] - corner) // self._extent
        qpos[:, :2] -= laps * self._extent

        qpos = torch.where(fresh[:, None], self.start_qpos, qpos)
        qvel = torch.where(fresh[:, None], self.start_qvel, qvel)
        self.sim.write(fresh | kicked | laps.any(1), qpos, qvel)
        return self._observe(qpos, qvel, contact.masked_fill(fresh[:, None, None], 0), action, fresh, diverged)

    def _observe(
        self, qpos: Tensor, qvel: Tensor, contact: Tensor, action: Tensor, fresh: Tensor, diverged: Tensor
    ) -> Observation:
        self.age = (self.age + 1) * ~fresh
        self.motors.reset(fresh, qpos[:, 7:])
        bodies = self.kinematics(qpos, qvel)
        heights = self.measure_heights(bodies)
        body_features = self.describe(bodies, qpos[:, 2] - heights.floor)

        velocity = bodies.turn_to_world(bodies.linear_velocity[:, self._contact_links])
        at_contact = torch.cat([velocity[:, :2], self.link_velocity[:, 2:]], 1)
        penalties = self.penalise(action - self.action, qpos[:, 7:], contact, at_contact)
        self.link_velocity, self.joint_velocity = velocity, qvel[:, 6:]
        self.action = self.motors.actions.action(self.motors.target)

        noise = self._noise * self.random.symmetric(self.count, features.PROPRIO_SIZE)
        proprio = body_features[:, : features.PROPRIO_SIZE] + noise
        proprio[:, features.JOINTS] -= self.motors.zero_offset
        self.sensed = push_history(self.sensed, torch.cat([proprio, g1.ACTION_GAIN * self.action], 1), fresh)
        depth, arrived = self.camera.step(bodies, heights.floor, fresh)
        return Observation(
            sensed=self.sensed,
            depth=depth,
            depth_arrived=arrived,
            bodies=bodies,
            features=body_features,
            heights=heights,
            foot_contact=contact[:, :2].norm(dim=-1) > CONTACT_THRESHOLD * self.robot.weight,
            penalties=penalties.masked_fill(fresh[:, None], 0),
            age=self.age,
            diverged=diverged,
        )

    def _kick_delay(self) -> Tensor:
        low, high = self.config.randomisation.push_interval
        return self.random.uniform(self.count, low=low, high=high) * g1.CONTROL_HZ
