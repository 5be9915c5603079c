"""Follows shell scripts far enough to see their launches. Nothing is ever executed."""
