"""Numbers and times as people and spreadsheets write them."""

import math
import re

CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
GROUPED = re.compile(r"\d{1,3}([ .,'’])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+|\d{1,3}([ '’])\d{3}(?:\2\d{3})*")


def number(text: str) -> float:
    """A lone comma is a decimal comma."""
    plain = " ".join(text.split())
    if grouped := GROUPED.fullmatch(plain):
        plain = plain.replace(grouped[1] or grouped[2], "")
    try:
        value = float(plain.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or "_" in plain:
        raise ValueError(f"{text!r} is not a number")
    return value


def seconds(text: str) -> float:
    """From seconds, m:ss or h:mm:ss,mmm."""
    if clock := CLOCK.fullmatch(text.strip()):
        return round(int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + number(clock[3]), 6)
    try:
        value = number(text.strip().removesuffix("s"))
    except ValueError:
        value = -1
    if value < 0:
        raise ValueError(f"{text!r} is not a time; write seconds (83.5) or h:mm:ss,mmm")
    return value
