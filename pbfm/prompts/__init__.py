"""Motions, goals, rewards and root instructions, turned into what the policy is given."""
