"""Finds a dictionary's names in sentences."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, count

from fet_jax import text
from fet_jax.corpus import Mention
from fet_jax.names import WordCases
from fet_jax.taxonomy import Labels, with_ancestors

_QUALIFIER = re.compile(r" \([^()]+\)\s*$")  # as in Wikipedia's "Mercury (planet)"
_MOST_WORDS = 64


class Dictionary:
    """Names are matched as runs of whole tokens, the leftmost and then the longest.

    Whole tokens need only hash tables. An Aho-Corasick automaton takes ten seconds to build for a million names.
    """

    def __init__(self, entries: Iterable[tuple[str, Labels]], *, ignore_case: bool = False) -> None:
        self._ignore_case = ignore_case
        self._types: dict[str, Labels] = {}
        self._longest: dict[str, int] = {}  # the most words in a name that opens with these two
        self._first_words: set[str] = set()
        self.passed_over: Counter[str] = Counter()
        for name, labels in entries:
            words: Sequence[str] = name.split()
            if not "".join(words).isalpha():  # most names need nothing more
                words = text.words(_QUALIFIER.sub("", name.replace("_", " "))) if any(map(str.isalpha, name)) else []
            if 0 < len(words) <= _MOST_WORDS:
                key = "\t".join(words := self._folded(words))
                self._types[key] = with_ancestors(self._types[key] + labels) if key in self._types else labels
                self._first_words.add(words[0])
                if len(words) > 2 and len(words) > self._longest.get(opening := f"{words[0]}\t{words[1]}", 0):
                    self._longest[opening] = len(words)
        self.size = len(self._types)

    def mentions(self, tokens: Sequence[str], cases: WordCases) -> list[Mention]:
        words, mentions, end = self._folded(tokens), [], 0
        for start in compress(count(), map(self._first_words.__contains__, words)):
            if start < end:
                continue
            longest = self._longest.get("\t".join(words[start : start + 2]), 2)
            for length in range(min(longest, len(words) - start), 0, -1):
                if labels := self._look_up("\t".join(words[start : start + length])):
                    if cases.is_ordinary(tokens, start, start + length):
                        self.passed_over[" ".join(tokens[start : start + length])] += 1
                    else:
                        end = start + length
                        mentions.append(Mention(start, end, labels))
                    break
        return mentions

    def types_of(self, name: Sequence[str]) -> Labels:
        return self._look_up("\t".join(self._folded(name)))

    def _look_up(self, key: str) -> Labels:
        # At a sentence's end, the last token of "Malcolm X" or "Acme Inc" takes the stop.
        return self._types.get(key) or self._types.get(key.removesuffix("."), ())

    def _folded(self, words: Sequence[str]) -> Sequence[str]:
        """The words without the differences that do not tell names apart."""
        if not self._ignore_case and "".join(words).isascii():
            return words
        folded = [unicodedata.normalize("NFC", word).replace("\u2019", "'") for word in words]
        return list(map(str.lower, folded)) if self._ignore_case else folded
