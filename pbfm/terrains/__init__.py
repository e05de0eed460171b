"""The terrain families, the map and its curriculum."""
