"""From a trained policy to the robot: export, the runtime, sim-to-sim and deployment."""
