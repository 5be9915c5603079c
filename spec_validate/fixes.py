"""Edits that clear an error."""


class Fix:
    pass
