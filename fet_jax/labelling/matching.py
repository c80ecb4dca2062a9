"""Finds a dictionary's names in sentences."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from fet_jax import text
from fet_jax.corpus import Mention
from fet_jax.names import WordCases
from fet_jax.taxonomy import Labels, with_ancestors

_QUALIFIER = re.compile(r" \([^()]+\)$")  # as in Wikipedia's "Mercury (planet)"


class Dictionary:
    """Names are matched as runs of whole tokens, the leftmost and then the longest."""

    def __init__(self, entries: Iterable[tuple[str, Labels]], *, ignore_case: bool = False) -> None:
        self._ignore_case = ignore_case
        types: dict[str, Labels] = {}
        for name, labels in entries:
            tokens = text.words(_QUALIFIER.sub("", name.replace("_", " ")))
            if tokens and any(map(str.isalpha, name)):
                key = self._spelling(tokens)
                types[key] = with_ancestors(types[key] + labels) if key in types else labels
        self.size = len(types)
        for key, labels in list(types.items()):
            # At a sentence's end, the last token of "Malcolm X" or "Acme Inc" takes the stop.
            last = key.rsplit(maxsplit=1)[-1]
            if len(last) <= 4 and len(text.words(f"{last}.")) == 1:
                types.setdefault(f"{key[:-1]}. ", labels)
        self._labels = list(types.values())
        self._automaton = AhoCorasick(types, MatchKind.LeftmostLongest, False, Implementation.ContiguousNFA)
        self.passed_over: Counter[str] = Counter()

    def mentions(self, tokens: Sequence[str], cases: WordCases) -> list[Mention]:
        spelling = self._spelling(tokens)
        mentions, start, counted = [], 0, 0
        for number, first, last in self._automaton.find_matches_as_indexes(spelling):
            start += spelling.count(" ", counted, first) // 2
            end, counted = start + spelling.count(" ", first, last) // 2, first
            if cases.is_ordinary(tokens, start, end):
                self.passed_over[" ".join(tokens[start:end])] += 1
            else:
                mentions.append(Mention(start, end, self._labels[number]))
        return mentions

    def _spelling(self, tokens: Sequence[str]) -> str:
        """Each token between two spaces of its own, so that a match is whole tokens and can abut the next."""
        joined = "  ".join(tokens)
        if joined.count(" ") != 2 * len(tokens) - 2:
            joined = "  ".join(token.replace(" ", "\t") for token in tokens)
        if not joined.isascii():
            joined = unicodedata.normalize("NFC", joined).replace("\u2019", "'")
        return f" {joined.lower() if self._ignore_case else joined} "
