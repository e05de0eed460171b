"""The vector environment and its sensors."""
