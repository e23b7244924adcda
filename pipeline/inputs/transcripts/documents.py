"""The text of Word, RTF and HTML files, with a blank line between paragraphs and a tab between cells."""

from pathlib import Path
from typing import Any

from erc_pipeline.core.errors import FileError, NotATranscriptError
from erc_pipeline.core.limits import MAX_TRANSCRIPT_BYTES
from erc_pipeline.core.text_files import read_text
from erc_pipeline.inputs.tables import read_archive

# python-docx's own paragraphs leave out tracked insertions, which are a person's corrections.
BLOCKS = ".//*[self::w:p or self::w:tr][not(ancestor::w:tr or ancestor::w:txbxContent)]"
RUNS = ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]"


def block_text(block: Any) -> str:
    if block.tag.endswith("}p"):
        return "".join(run.text for run in block.xpath(RUNS))
    cells = ["\n".join(map(block_text, cell.xpath(".//w:p"))) for cell in block.xpath("./w:tc")]
    filled = [cell for cell in cells if cell.strip()]
    return filled[0] if len(filled) == 1 else "\t".join(" ".join(cell.split()) for cell in filled)


def word_text(file: Path) -> str:
    from docx import Document

    try:
        body = Document(read_archive(file, MAX_TRANSCRIPT_BYTES)).element.body
        return "\n\n".join(map(block_text, body.xpath(BLOCKS)))
    except FileError:
        raise
    except Exception as error:  # of zipfile, zlib, lxml or python-docx
        raise FileError(file, "not a readable Word file; save it again as .docx, with no password") from error


def rtf_text(file: Path) -> str:
    from striprtf.striprtf import rtf_to_text

    try:
        return str(rtf_to_text(read_text(file), errors="replace"))
    except (LookupError, TypeError, ValueError) as error:
        raise FileError(file, "not a readable RTF file; save it as .docx or text") from error


def html_text(file: Path) -> str:
    from bs4 import BeautifulSoup

    text = read_text(file)
    if 'name="audio_source"' not in text and 'name="ts_' not in text:
        raise NotATranscriptError(file, "a web page that noScribe did not write")
    paragraphs = BeautifulSoup(text, "html.parser").find_all("p")
    return "\n\n".join(" ".join(paragraph.get_text().split()) for paragraph in paragraphs)
