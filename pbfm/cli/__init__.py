"""Argument parsing for the `pbfm` command."""
