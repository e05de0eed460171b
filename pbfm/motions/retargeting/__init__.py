"""From human motion capture to the G1."""
