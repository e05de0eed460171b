"""A perceptive behavioural foundation model for the Unitree G1."""
