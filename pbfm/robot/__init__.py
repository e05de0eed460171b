"""The Unitree G1: description, kinematics and body features."""
