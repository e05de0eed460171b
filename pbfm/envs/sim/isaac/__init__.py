"""The Isaac Lab 3 adapter."""
