"""A name that the UNII registry gives to a substance."""

from typing import NamedTuple


class SubstanceSynonym(NamedTuple):
    """`phrase`, in upper case, is a name of the substance `unii`. An official name is an INN or the like.

    A brand can have other ingredients than that substance.
    """

    phrase: str
    unii: str
    preferred_name: str
    is_official: bool = False
    is_brand: bool = False
