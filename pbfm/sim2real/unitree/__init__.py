"""The link to a G1: its messages, DDS, and the process that sends motor commands."""
