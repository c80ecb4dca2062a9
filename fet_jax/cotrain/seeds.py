"""Seeds: rules, or names with their labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from fet_jax import files, text
from fet_jax.corpus import Mention, Sentence
from fet_jax.cotrain import features
from fet_jax.errors import LineError
from fet_jax.formats import FORMATS, Corpus
from fet_jax.formats.lines import read_lines
from fet_jax.labelling import table
from fet_jax.taxonomy import lineage, terminals

_RULE = re.compile(r"\s*(\S+)\s+(X\d+_\S*)(?:\s+[\d.]+)?\s*")


class Seeds(NamedTuple):
    """`rules` gives features their labels. `examples` are the labelled names, as features and a label."""

    rules: dict[str, str]
    examples: list[tuple[list[str], str]]


def read_seeds(path: files.PathLike, encoding: str | None = None) -> Seeds:
    """Lines such as `PER X2_Mr.`, a labelled corpus, or a table of names and types."""
    head = list(islice((line for _, line in read_lines(path, encoding) if line.strip()), 200))
    if any(map(_RULE.fullmatch, head)) and all(len(line.split()) <= 3 or line[0] == "#" for line in head):
        return _read_rules(path, encoding)
    if not head or (any(reader.matches(head) for reader in FORMATS.values()) and not table.has_headings(head[0])):
        return from_names(Corpus(path, encoding))
    entries = ((text.words(name), labels) for name, labels in table.read_entries(path, encoding))
    return from_names(Sentence(words, [Mention(0, len(words), labels)]) for words, labels in entries)


def from_names(sentences: Iterable[Sentence]) -> Seeds:
    """A rule for each whole name and each word of a name that has just one label. Names with several are left out."""
    examples = []
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        for mention, found in zip(sentence.mentions, features.of_mentions(sentence), strict=True):
            if len(ends := terminals(mention.labels)) == 1:
                examples.append((found, ends[0]))
                for feature in filter(features.is_name_or_word, found):
                    seen[feature][ends[0]] += 1
    return Seeds({feature: next(iter(labels)) for feature, labels in seen.items() if len(labels) == 1}, examples)


def _read_rules(path: files.PathLike, encoding: str | None) -> Seeds:
    rules: dict[str, str] = {}
    for number, line in read_lines(path, encoding):
        if not line.strip() or line.startswith("#"):
            continue
        if not (rule := _RULE.fullmatch(line)) or not rule[1].strip("/"):
            raise LineError(path, number, "expected a label and a feature, as in: PER X2_Mr.")
        label = lineage(rule[1])[-1]
        if rules.setdefault(rule[2], label) != label:
            raise LineError(path, number, f"{rule[2]} is already a seed for {rules[rule[2]]}")
    return Seeds(rules, [])
