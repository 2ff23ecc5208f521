// Search the node names, ignoring case, accents, punctuation and word order.
function splitWords(text) {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{M}'’`]|\s*&\s*(?=\p{L}\b)/gu, "") // "Children’s" is "childrens", and "FD&C" is "fdc"
    .replace(/(\p{L})(\d)/gu, "$1 $2")
    .replace(/\b(no|number)\b\.?\s*(?=\d)/g, "")
    .split(/[\s,.;:#/()&+®™\p{Pd}]+/u)
    .filter(Boolean);
}

const normalizeText = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
const removePlural = (word) => word.replace(/(?<=\p{L}{3})s$/u, "");
let searchIndex; // built at the first search

// Return the matches of `text`, the closest first. Among equal matches, heads precede tails, and then degree decides.
function searchNodes(text) {
  searchIndex ??= nodesBySize.map((node) => ({ node, key: normalizeText(node.name), words: splitWords(node.name) }));
  const [query, queryWords] = [normalizeText(text), splitWords(text).map(removePlural)];
  const matchesWords = (words, isMatch) => queryWords.length && queryWords.every((queryWord) => words.some((word) => isMatch(word, queryWord)));
  const hasWholeWords = ({ words }) => matchesWords(words, (word, queryWord) => removePlural(word) === queryWord);
  const hasPrefixes = ({ words }) => matchesWords(words, (word, queryWord) => word.startsWith(queryWord));
  const criteria = [
    ({ node }) => node.name === text.trim(),
    ({ key }) => key === query,
    (entry) => entry.words.length === queryWords.length && hasWholeWords(entry),
    (entry) => entry.key.startsWith(query) && hasWholeWords(entry),
    hasWholeWords,
    ({ key }) => key.startsWith(query),
    hasPrefixes,
    () => true,
  ];
  return searchIndex
    .filter((entry) => entry.key.includes(query) || hasPrefixes(entry))
    .map((entry) => ({ node: entry.node, rank: 2 * criteria.findIndex((isMatch) => isMatch(entry)) + !entry.node.isHead }))
    .sort((first, second) => first.rank - second.rank)
    .map(({ node }) => node);
}
