import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from pbfm.agents.config import LearnerConfig
from pbfm.agents.policy import Policy
from pbfm.cli.main import main
from pbfm.envs.config import CameraConfig
from pbfm.errors import UserError
from pbfm.motions.starter import starter_clip
from pbfm.prompts.inference import reward, steer
from pbfm.prompts.motion import goal, track
from pbfm.prompts.simulation import Simulation
from pbfm.robot import g1
from pbfm.sim2real import graphs
from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.cues import NamedPrompt, Steering
from pbfm.sim2real.export import export
from pbfm.sim2real.recording import Recording
from pbfm.sim2real.unitree.remote import Remote
from tests.sim2real.tiny import ENV, MODEL, save_random_policy


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A run with the published networks, features and camera rate: all that the kept bundle does not have."""
    run = tmp_path_factory.mktemp("run")
    env = replace(ENV, variant="rev1", features="full", camera=CameraConfig(period=1, top_row=18))
    model = replace(MODEL, architecture="published", encoder="published")
    policy = Policy.load(save_random_policy(run / "policy.safetensors", env, model))
    clip = replace(starter_clip("walk"), name="crouch")
    return policy, clip, export(run, run / "bundle", [clip], reference_steps=150), Bundle(run / "bundle")


def test_a_bundle_acts_as_its_policy_across_resets(exported):
    _, _, result, bundle = exported
    assert (result.steps, result.error < 1e-5) == (150, True)
    decisions = [step.decision for step in Recording(bundle.folder / "reference.rec").steps]
    assert sum(decision.first for decision in decisions) == 3
    assert np.std([decision.action for decision in decisions], axis=0).min() > 1e-3


def test_a_bundle_describes_its_robot(exported):
    robot = json.loads((exported[3].folder / "bundle.json").read_text())["robot"]
    assert (robot["variant"], robot["mode_machine"]) == ("rev1", 5)
    assert robot["joints"]["right_hip_pitch_joint"] == {"kp": 40.179, "kd": 2.5579}
    assert robot["joints"]["waist_roll_joint"] == {"kp": 300, "kd": 5}


def test_a_bundle_is_a_policy(exported):
    policy, _, _, bundle = exported
    loaded = Policy.load(bundle.folder)
    assert loaded.fingerprint == policy.fingerprint == bundle.fingerprint
    assert torch.equal(loaded.states, policy.states)


def test_stored_prompts_are_the_policys(exported):
    policy, clip, _, bundle = exported
    for name, prompt in (("crouch.motion", track(policy, clip)), ("crouch", reward(policy, "crouch"))):
        source = NamedPrompt(bundle, name)
        latents = [source.cue(0.0).latent for _ in range(len(prompt) + 2)]
        np.testing.assert_allclose(latents, prompt.at(torch.arange(len(prompt) + 2)).latent)
    steering = Steering(bundle)
    *_, cue = (steering.cue(Remote(left_y=1.0, left_x=1.0), 0.0) for _ in range(100))
    np.testing.assert_allclose(cue.latent, steer(policy, velocity=tuple(cue.velocity)).latent[0], atol=1e-5)


def test_a_graph_that_differs_is_refused(exported, tmp_path, monkeypatch):
    _, _, _, bundle = exported
    stale = {graphs.StepGraph: "step", graphs.DepthGraph: "depth", graphs.PosesGraph: "poses"}
    monkeypatch.setattr(graphs.Graph, "to_onnx", lambda graph: bundle.graph(stale[type(graph)]))
    policy = Policy.load(bundle.folder)
    policy.actor.normalise.mean += 0.01
    policy.save(tmp_path / "policy.safetensors", {}, LearnerConfig())
    with pytest.raises(UserError, match=r"actions differ .* not written"):
        export(tmp_path, tmp_path / "bundle", reference_steps=30)
    assert [path.name for path in tmp_path.iterdir()] == ["policy.safetensors"]


def test_a_policy_that_was_trained_blind_stays_blind_and_off_the_robot(tmp_path):
    file = save_random_policy(tmp_path / "policy.safetensors", replace(ENV, camera=CameraConfig(blind=True)))
    policy = Policy.load(file)
    assert Simulation(policy, goal(policy, g1.STANDING)).env.config.camera.blind
    with pytest.raises(UserError, match="trained blind"):
        export(file, tmp_path / "bundle")


def test_export_overwrites_nothing(bundle, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["export", str(bundle.folder), "--out", str(tmp_path)]) == 2
    assert "exists already" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
