"""Bytes to text, and text without the damage of earlier conversions."""

import io
import re
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.limits import MAX_TRANSCRIPT_BYTES

PLAIN = re.compile("[ -~‘’“”–—…]*")  # nothing here needs repair


def read_bytes(file: Path, limit: int) -> bytes:
    try:
        if file.stat().st_size > limit:
            raise FileError(file, f"larger than the limit of {limit // 2**20} MB; split it")
        return file.read_bytes()
    except OSError as error:
        raise FileError(file, f"cannot be read ({error.strerror})") from error


def read_text(file: Path, limit: int = MAX_TRANSCRIPT_BYTES) -> str:
    from bs4 import UnicodeDammit

    data = read_bytes(file, limit)
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup if data else ""
    if text and "\0" in text:
        raise FileError(file, "not a text file; save it as UTF-8")
    return io.StringIO(text, newline=None).read()


def tidy(text: str) -> str:
    if not PLAIN.fullmatch(text):
        from ftfy import fix_text

        text = fix_text(text, unescape_html=False, uncurl_quotes=False, fix_character_width=False)
    return " ".join(text.split())
