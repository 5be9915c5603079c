"""Bytes to text, such that encoding the text gives the same bytes back."""

from __future__ import annotations

import os
import stat

from .limits import FILE_BYTES, SourceError, require_within

BOM = "\ufeff"
_MARKS = (
    (b"\xff\xfe\0\0", "utf-32-le"),
    (b"\0\0\xfe\xff", "utf-32-be"),
    (b"\xff\xfe", "utf-16-le"),
    (b"\xfe\xff", "utf-16-be"),
)


def read_bytes(path: str) -> bytes:
    try:
        if stat.S_ISCHR(os.stat(path).st_mode) and path != "/dev/stdin":
            raise SourceError("This is a device, not a file.")
        with open(path, "rb") as file:
            data = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise SourceError(f"Cannot read the file: {error.strerror}.") from None
    require_within(len(data), FILE_BYTES, "bytes in a file")
    return data


def decode(data: bytes) -> tuple[str, str]:
    """The text and its encoding. A byte order mark stays in the text, as its first character."""
    require_within(len(data), FILE_BYTES, "bytes in a file")
    wide = _wide_encoding(data)
    for encoding in [wide] if wide else ["utf-8", "cp1252", "latin-1"]:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise SourceError("This is not a text file: it holds a NUL character (U+0000).", line)
        return text, encoding
    raise SourceError(f"The file starts as {wide} text but is not valid {wide}.")


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[0:400:2], data[1:400:2]
    for high, low, encoding in (odd, even, "utf-16-le"), (even, odd, "utf-16-be"):
        if high.count(0) > len(high) / 2 and 0 not in low[:8]:
            return encoding
    return None
