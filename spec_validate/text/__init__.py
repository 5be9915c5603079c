"""Bounded reading of users' text: bytes, YAML, and where each character came from."""
