"""Presets, collection, the training loop, logs and checkpoints."""
