"""`pbfm train` as users run it: in processes of its own, which get signals."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from pbfm.cli.main import main
from pbfm.storage import read_header

SMALL = """--preset cpu --num-envs 8 --env.terrain.families flat --env.terrain.rows 0 --model.actor 16 --model.trunk 16
--learner.batch 16 --learner.windows 2 --collection.replay 2000 --collection.warm-up 32 --collection.steps-per-update 8
--output.log-seconds 0 --output.checkpoint-seconds 0.2""".split()  # noqa: SIM905

# Each process says what it ended with.
WORKER = """
import sys
from pbfm.cli.main import main
from pbfm.storage import checksum
from pbfm.training import loop

def train(*args, train=loop.train, **options):
    trainer = train(*args, **options)
    print(checksum(trainer.learner.objective.state_dict()), checksum(trainer.replay.state()), trainer.learner.updates)

loop.train = train
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture
def start(tmp_path):
    """Starts `count` processes on one run. They meet through a file, and talk over loopback."""
    started = []

    def start(*args, count=1):
        meeting = tmp_path / f"meeting-{len(started)}"
        join = f"import functools, torch.distributed as d; d.init_process_group = functools.partial(d.init_process_group, init_method='file://{meeting}', world_size={count}, rank=RANK)"  # noqa: E501
        for rank in range(count):
            environment = os.environ | {"WORLD_SIZE": str(count), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
            code = join.replace("RANK", str(rank)) + WORKER
            command = [sys.executable, "-c", code, "train", "--out", str(tmp_path / "run"), *args]
            started.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True))
        return started[-count:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def saved_steps(run):
    path = run / "checkpoint.safetensors"
    return read_header(path, "checkpoint")["steps"] if path.exists() else 0


def wait_for(run, steps, processes):
    deadline = time.monotonic() + 180
    while saved_steps(run) < steps:
        assert all(process.poll() is None for process in processes)
        assert time.monotonic() < deadline
        time.sleep(0.05)


def logged_steps(run):
    return [json.loads(line)["steps"] for line in (run / "metrics.jsonl").read_text().splitlines()]


def test_signals_save_first_and_a_killed_run_resumes(tmp_path, start, capsys):
    run = tmp_path / "run"
    (process,) = start(*SMALL)
    wait_for(run, 400, [process])
    assert main(["train", "--out", str(run), "--resume"]) == 2
    assert "another process is training" in capsys.readouterr().err
    process.kill()
    process.wait()
    for number in (signal.SIGINT, signal.SIGTERM):
        before = saved_steps(run)
        (process,) = start("--resume")
        wait_for(run, before + 1, [process])
        process.send_signal(number)
        assert process.wait(120) == 0
        assert logged_steps(run) == list(range(8, saved_steps(run) + 1, 8))
        assert read_header(run / "replay.safetensors", "replay")["steps"] == saved_steps(run)


@pytest.mark.skipif("lo" not in psutil.net_if_addrs(), reason="needs a loopback interface named lo")
def test_a_run_on_the_starter_set_resumes_beside_a_folder_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["train", "--out", "starter", "--motions", "starter", "--steps", "8", *SMALL]) == 0
    assert main(["train", "--out", "starter", "--resume", "--steps", "16"]) == 0
    assert saved_steps(tmp_path / "starter") == 16


def test_two_processes_keep_the_same_weights_and_survive_the_loss_of_one(tmp_path, start):
    run = tmp_path / "run"
    first, second = pair = start(*SMALL, count=2)
    wait_for(run, 900, pair)
    second.kill()
    assert first.wait(120) != 0

    total = saved_steps(run) + 16 * 55
    pair = start("--resume", "--steps", str(total), count=2)
    (weights, replay, updates), (other_weights, other_replay, _) = (p.communicate(timeout=180)[0].split() for p in pair)
    assert weights == other_weights
    assert replay != other_replay
    assert int(updates) > 10
    assert saved_steps(run) == total

    assert main(["train", "--out", str(run), "--resume", "--steps", str(total + 24)]) == 0
    assert logged_steps(run)[-3:] == [total + 8, total + 16, total + 24]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--resume"], "no run to resume"),
        (["--steps", "10", "--minutes", "1"], "not both"),
        (["--resume", "--preset", "gpu"], "not both"),
        (["--motions", "nowhere"], "nowhere"),
        (["--device", "tpu"], "device must be"),
        (["--init", "nowhere"], "no policy at nowhere"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(tmp_path, capsys, args, message):
    assert main(["train", "--out", str(tmp_path / "run"), *args]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
