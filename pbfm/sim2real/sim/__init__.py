"""Plain MuJoCo in place of the robot: sim-to-sim, and a G1 to rehearse on."""
