"""Parse requests whose items can be any name that the UNII registry gives to an ingredient."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from extract.reference.substance_names import remove_hydration
from extract.substances.chemistry import extract_base_names
from extract.substances.ingredients import ListedIngredient
from extract.substances.registry_names import SubstanceSynonym
from extract.substances.requests import RequestParser, UnknownSubstanceError
from extract.substances.substance import Substance
from extract.substances.terms import parse_terms


class UnknownBrandError(Exception):
    """An item of a request is a brand whose full list of ingredients is unknown."""


class SynonymRequestParser(RequestParser):
    """`fetch_synonyms` returns the substances that have one of its phrases as a name.

    `fetch_brand_substances` returns the actives of a brand, or [] if they are unknown.
    """

    def __init__(
        self,
        groups: Sequence[Substance],
        ingredients: Sequence[ListedIngredient],
        fetch_synonyms: Callable[[list[str]], list[SubstanceSynonym]],
        fetch_brand_substances: Callable[[str], list[SubstanceSynonym]],
    ) -> None:
        super().__init__(groups, ingredients)
        self.fetch_synonyms, self.fetch_brand_substances = fetch_synonyms, fetch_brand_substances

    def _resolve_item(self, item: str) -> list[Substance]:
        """Resolve `item` as its synonyms if it is unknown. Otherwise add their UNIIs, as `related`."""
        try:
            substances = super()._resolve_item(item)
        except UnknownSubstanceError:
            if not (substances := self._resolve_registry_name(item)):
                raise
            return [replace(substances[0], name=item)] if len(substances) == 1 else substances
        if all(substance in self.groups for substance in substances):
            return substances
        uniis = {synonym.unii for synonym in self.fetch_synonyms([item])}
        return [
            substance
            if substance in self.groups
            else replace(substance, related_identifiers=substance.related_identifiers | uniis)
            for substance in substances
        ]

    def _resolve_registry_name(self, item: str) -> list[Substance]:
        """Return the substances named `item`, and if it is a brand, each of its actives.

        The registry has some combinations as a name of one component, such as Suboxone of buprenorphine.
        """
        synonyms, actives = self.fetch_synonyms([item]), self.fetch_brand_substances(item)
        if not actives and synonyms and all(synonym.is_brand for synonym in synonyms):
            raise UnknownBrandError(
                f'"{item}" is a brand, which can have other ingredients than '
                f"{synonyms[0].preferred_name.lower()}. Pass the name of each ingredient."
            )
        synonyms_by_key = {synonym.unii or synonym.preferred_name: synonym for synonym in actives + synonyms}
        substances = []
        for synonym in synonyms_by_key.values():
            name = remove_hydration(synonym.preferred_name).lower()
            matches = self._resolve_synonym(synonym, name)
            # A brand's active is checked even if no label lists it: the prose can still name it.
            if actives and not matches:
                matches = [self._build_substance(name, name, [])]
            description = f"{item} has" if actives else "a name of"
            description += f" {synonym.preferred_name.lower()}, UNII {synonym.unii or 'unknown'}"
            substances += [
                replace(
                    substance,
                    description=description,
                    uniis=substance.uniis.union(filter(None, [synonym.unii])),
                    names=substance.names + parse_terms(extract_base_names(synonym.phrase)),
                )
                for substance in matches
            ]
        return substances

    def _resolve_synonym(self, synonym: SubstanceSynonym, name: str) -> list[Substance]:
        """Return the substances of `name` or of the UNII of `synonym`, or [] if both are unknown."""
        for request in filter(None, (name, synonym.unii)):
            with suppress(UnknownSubstanceError):
                return super()._resolve_item(request)
        return []
