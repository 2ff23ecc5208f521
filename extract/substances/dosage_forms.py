"""Reduce a dosage form to what a substitute must share: the kind of form, and the release."""

import re

# Labels often give a modified-release product the form TABLET, and state the release only in a name.
RELEASE_PATTERNS = {
    "extended": r"(?:extended|sustained|controlled|prolonged|timed?|slow)[^a-z]*release",
    "delayed": r"delayed[^a-z]*release|enteric",
}
# Each marker denotes a different extended-release formulation: bupropion SR is not bupropion XL.
RELEASE_MARKERS = frozenset({"xl", "xr", "sr", "cr", "la", "cd"})
RELEASE_BY_ABBREVIATION = dict.fromkeys((*RELEASE_MARKERS, "er"), "extended") | {
    "dr": "delayed",
    "ec": "delayed",
}
ANY_RELEASE_PATTERN = "|".join(RELEASE_PATTERNS.values())
SOLID_FORM_PATTERN = re.compile("tablet|capsule")
# The first sentences of a prescription label's title repeat its names without their release.
TITLE_PREAMBLE_PATTERN = re.compile(r"(?s).*see full prescribing information[^.]*\.")
# Words of a form that do not change how the product is taken.
IGNORED_FORM_PATTERN = re.compile(
    r"(?:(?:film|sugar|gelatin) )?coated(?: pellets| particles)?|liquid filled|multilayer|lyophilized"
    r"|concentrate|/ drops|inject(?:ion|able)|(?:powder|granule)(?=.*\bfor\b)"
    rf"|{ANY_RELEASE_PATTERN}|(?<=release) (?:pellets|particles)"
)
FORM_SYNONYMS = {"pill": "tablet", "syrup": "solution", "elixir": "solution", "liquid": "solution"}
# A tablet's name can state these where its form does not.
NAMED_KIND_PATTERN = re.compile(r"\b(?:chewable|orally disintegrating|effervescent)")


def get_form_kind(form: str, names: str) -> frozenset[str]:
    """Return the words of `form` that remain without its coating and release.

    "TABLET, FILM COATED" is a tablet, and "TABLET, CHEWABLE" is another kind. `names` are the product's.
    """
    words = re.findall("[a-z]+", IGNORED_FORM_PATTERN.sub("", form.lower()))
    if "tablet" in words:
        words += " ".join(NAMED_KIND_PATTERN.findall(names.lower())).split()
    return frozenset(FORM_SYNONYMS.get(word, word) for word in words or ["solution"] * bool(form))


def find_stated_release(form: str, names: str) -> str | None:
    """Return "extended" or "delayed" if `form` or the product's `names` state it, or else None."""
    # The first word of a name is not an abbreviation in "Dr. Smith's", but it is in "EC-Naprosyn".
    words = re.findall("[a-z]+", re.sub(r"(?m)^(?:dr|la)\b", "", names.lower()))
    releases = (RELEASE_BY_ABBREVIATION.get(word) for word in words)
    return find_release_phrase(form) or find_release_phrase(names) or next(filter(None, releases), None)


def find_release_phrase(text: str) -> str | None:
    return next(
        (name for name, pattern in RELEASE_PATTERNS.items() if re.search(pattern, text.lower())), None
    )


def find_title_release(title: str) -> str | None:
    """Return the release that a label's `title` states, unless it also names a form without one."""
    text = TITLE_PREAMBLE_PATTERN.sub("", title.lower())
    has_plain_form = len(SOLID_FORM_PATTERN.findall(text)) > len(re.findall(ANY_RELEASE_PATTERN, text))
    return None if has_plain_form else find_release_phrase(text)


def find_release_markers(names: str, title: str) -> frozenset[str]:
    """Return the `RELEASE_MARKERS` in a product's `names`, or else those in its label's `title`."""
    name_markers, title_markers = (
        RELEASE_MARKERS.intersection(re.findall("[a-z]+", text.lower())) for text in (names, title)
    )
    return name_markers or title_markers
