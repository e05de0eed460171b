"""The simulator protocol, and one thin adapter per engine."""
