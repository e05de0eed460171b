"""What a stop is, for the policy's process and the publisher's alike."""

import signal

import numpy as np

from pbfm.robot import g1

DAMPING = np.outer([0.0, 0.0, 8.0], np.ones(g1.NUM_JOINTS))
"""Targets, kp and kd (3, 29) with which the robot sinks."""
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
