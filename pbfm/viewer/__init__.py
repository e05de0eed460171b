"""Watching a policy or a clip: in the browser, or as a video."""
