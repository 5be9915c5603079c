"""Maintainers' commands. Run them from the repository's root: `python -m tools.NAME`."""
