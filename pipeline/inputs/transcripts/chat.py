"""CHAT, the format of TalkBank and CLAN."""

import re
import warnings
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import Cue, Transcript
from erc_pipeline.core.text_files import read_text
from erc_pipeline.inputs.transcripts.timed_text import language_code

BULLET = re.compile("\x15[^\x15]*?(\\d+)_(\\d+)\x15")
NOT_WORDS = re.compile(r"&=\S+|\b(?:xxx|yyy|www)\b|[‡„]|\+[\"^<,+/]*(?=[.?!\s])")


def read_chat(file: Path) -> Transcript:
    from rustling.chat import CHAT

    try:
        with warnings.catch_warnings(action="ignore"):  # about the tiers of morphology, which are not read
            document = CHAT.from_strs([read_text(file)], strict=False, parallel=False)
    except ValueError as error:
        raise FileError(file, f"not a readable CHAT file ({error})") from error
    languages = document.languages()
    language = language_code(languages[0]) if languages == ["eng"] else None  # other codes are not ISO 639-1
    cues = []
    for utterance in document.utterances():
        words = re.sub(r"(?<=\w)[+_](?=\w)", " ", NOT_WORDS.sub("", utterance.audible or ""))
        if utterance.participant and any(map(str.isalnum, words)):
            bullets = BULLET.findall((utterance.tiers or {}).get(utterance.participant, ""))
            start, end = (int(bullets[0][0]) / 1000, int(bullets[-1][1]) / 1000) if bullets else (None, None)
            cues.append(Cue(start, end, utterance.participant, re.sub(r"\s+(?=[.,?!])", "", words), language))
    if not cues:
        raise FileError(file, "holds no CHAT utterances, such as `*INV: hello .`")
    return Transcript(cues, "CHAT")
