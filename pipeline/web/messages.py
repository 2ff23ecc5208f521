"""Format a command's message as HTML, with a link in the position of each option that it recommends."""

import re
from typing import Protocol

from markupsafe import Markup

MESSAGE_PART_PATTERN = re.compile(
    r"`(?P<code>[^`]+)`"
    r"|Pass --(?P<option>all|label-type) ?(?P<value>[a-z]*)\.$"
    r"|--(?P<flag>combinations) includes them\.$"
    r"""|For its other products: pipeline find '?(?P<name>.+?)'?$"""
    r'|Did you mean (?P<suggestions>"[^"]+"(?: or "[^"]+")*)\?'
)
OPTION_SENTENCE_PATTERN = re.compile(r"(?<=\.) [^.]* --[a-z][^.]*\.$")


class LinkFormatter(Protocol):
    def __call__(self, path: str | None = None, /, **changes: object) -> str: ...


def format_message(message: str, format_link: LinkFormatter, field: str | None = None) -> Markup:
    """Return `message`, escaped. If `field` is given, each suggestion is a link that sets it."""
    parts, start_index = [], 0
    for match in MESSAGE_PART_PATTERN.finditer(message):
        parts += [message[start_index : match.start()], _format_part(match, format_link, field)]
        start_index = match.end()
    return Markup().join([*parts, message[start_index:]])


def remove_option_advice(message: str) -> str:
    """Return `message` without a last sentence about an option, for a page that has no such parameter."""
    return OPTION_SENTENCE_PATTERN.sub("", message)


def _format_part(match: re.Match[str], format_link: LinkFormatter, field: str | None) -> str:
    def format_anchor(text: str, parameter: str, value: str) -> Markup:
        return Markup('<a href="{}">{}</a>').format(format_link(None, **{parameter: value}), text)

    if match["code"]:
        return Markup("<code>{}</code>").format(match["code"])
    if option := match["option"] or match["flag"]:
        text = f"Show {match['value']} products" if match["value"] else "Include them"
        return format_anchor(text, option.replace("-", "_"), match["value"] or "true")
    if match["name"] and field:
        return format_anchor("Find its other products", field, match["name"])
    if match["suggestions"] and field:
        anchors = (
            format_anchor(f'"{value}"', field, value) for value in match["suggestions"].split('"')[1::2]
        )
        return Markup("Did you mean {}?").format(Markup(" or ").join(anchors))
    return match[0]
