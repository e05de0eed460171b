"""Our side of `test_wire.py`: speaks to `old_peer.py`, inside the namespace, and prints what both sides heard."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from pbfm.sim2real.unitree import bus, messages
from pbfm.sim2real.unitree.link import MotionSwitcher, StateReceiver

settings = f'<CycloneDDS><Domain Id="any">{bus.LOOPBACK}</Domain></CycloneDDS>'
command = [sys.argv[1], "-I", Path(__file__).with_name("old_peer.py"), settings]
with subprocess.Popen(command, stdout=subprocess.PIPE) as peer:
    ours = bus.Bus(None)
    receiver, writer = StateReceiver(ours), ours.writer(bus.COMMAND)
    while not (state := receiver.newest()):
        assert peer.poll() is None, f"the peer ended with status {peer.returncode}"
        time.sleep(0.01)
    MotionSwitcher(ours).release()
    while peer.poll() is None:
        writer.write(messages.low_command(state.mode_machine, np.arange(87).reshape(3, 29) / 4))
        time.sleep(0.005)
    theirs = json.loads(peer.stdout.read())
readings = [x.tolist() for x in state.readings]
print(json.dumps({"peer": theirs, "readings": readings, "remote": state.remote, "faults": state.motor_faults}))
