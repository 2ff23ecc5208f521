"""Convert a label's prose to marked text (see marks.py), which sections.py converts to a table.

A stylesheet and array operations do the work. Walking the elements and splitting the words in Python, before
any logic, would slow `extract` by a fifth on the 3,501 real files of the tests.
"""

import re
from collections.abc import Iterable
from itertools import batched
from pathlib import Path
from typing import Any

from lxml import etree

from extract.spl.marks import MARK_PREFIX, Mark
from extract.spl.separators import collapse_whitespace, resolve_separators
from extract.spl.table_headings import resolve_tables
from extract.spl.values import Element
from extract.spl.word_boundaries import resolve_style_boundaries

MARK_CHARACTERS = re.compile("[\U0010ff80-\U0010ffbf]")
PLANE_16_REFERENCE = re.compile(rb"&#(?:x0*10|0*111)\w{4};")
LABEL_MARK, LABEL_CHARACTER = bytes([Mark.LABEL]), MARK_PREFIX + bytes([0x80 + Mark.LABEL])
# Enough labels to amortize the array calls, and few enough for the arrays to stay in the CPU cache.
LABEL_BATCH_SIZE = 16


def load_stylesheet() -> etree.XSLT:
    """Return a stylesheet that one thread can reuse."""
    source = etree.fromstring(Path(__file__).with_suffix(".xsl").read_bytes())
    access_control = etree.XSLTAccessControl.DENY_ALL  # type: ignore[attr-defined]
    return etree.XSLT(source, access_control=access_control, regexp=False)


def replace_mark_characters(root: Element, xml: bytes) -> None:
    """Replace each of `MARK_CHARACTERS` under `root` with U+FFFD, so that a label's text cannot be a mark."""
    # `xml` is the source of `root`. Searching it is faster than searching the tree, but works only in UTF-8.
    document_info: Any = root.getroottree().docinfo
    is_utf8 = 0 not in xml and (document_info.encoding or "").upper() == "UTF-8"
    if not is_utf8 or MARK_PREFIX[0] in xml or _has_plane_16_reference(xml):
        for element in root.iter():
            element.text = element.text and MARK_CHARACTERS.sub("\ufffd", element.text)
            element.tail = element.tail and MARK_CHARACTERS.sub("\ufffd", element.tail)
            if code := element.get("code"):
                element.set("code", MARK_CHARACTERS.sub("\ufffd", code))


def _has_plane_16_reference(xml: bytes) -> bool:
    offset = -1
    while (offset := xml.find(b"&", offset + 1)) >= 0:  # four times as fast as the pattern's `search`
        if PLANE_16_REFERENCE.match(xml, offset):
            return True
    return False


def render_prose(root: Element, set_id: str, stylesheet: etree.XSLT) -> bytes:
    """Return the output of `stylesheet` for the label `root`, preceded by the label's mark and `set_id`."""
    prose: Any = stylesheet(root)  # a buffer of UTF-8
    return b"".join((LABEL_CHARACTER, set_id.encode(), collapse_whitespace(prose).data))


def build_marked_text(rendered_labels: Iterable[bytes]) -> bytes:
    """Return the marked text of `rendered_labels`, with normalized whitespace and expanded table spans."""
    texts = (
        resolve_style_boundaries(resolve_separators(*batch))
        for batch in batched(rendered_labels, LABEL_BATCH_SIZE, strict=False)
    )
    return b"".join(
        LABEL_MARK + resolve_tables(label_text) for text in texts for label_text in text.split(LABEL_MARK)[1:]
    )
