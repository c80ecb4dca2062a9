"""Seeds: rules, or names with their labels."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice, takewhile
from typing import NamedTuple

from fet_jax import files, text
from fet_jax.corpus import Mention, Sentence
from fet_jax.cotrain import features
from fet_jax.errors import LineError, UserError
from fet_jax.formats import FORMATS, Corpus, conll, tsv
from fet_jax.formats.features import FEATURE
from fet_jax.formats.lines import Line, read_lines
from fet_jax.labelling import table
from fet_jax.taxonomy import lineage, terminals

_RULE = re.compile(r"(?!X\d+_)(\S+) (X\d+_\S*)(?: [\d.,eE+-]+)?")
_CSV_START = re.compile(r'\s*+(?:"(?:[^"]++|"")*+"|[^\s,;"]*)([,;])')
_HEAD_LINES = 200


class Seeds(NamedTuple):
    """`rules` gives features their labels. `examples` are the labelled names, as features and a label."""

    rules: dict[str, str]
    examples: list[tuple[list[str], str]]


def read_seeds(path: files.PathLike, encoding: str | None = None) -> Seeds:
    """Lines such as `PER X2_Mr.`, a labelled corpus, or a table of names and types."""
    opening = list(islice((line for line in read_lines(path, encoding) if line[1].strip()), _HEAD_LINES))
    head = [line for _, line in opening]
    counts = [sum(bool(FEATURE.match(field)) for field in fields) for fields in map(_fields, head) if fields]
    if 2 * counts.count(1) >= len(counts) > 0:
        return _read_rules(path, encoding)
    is_table = head and (table.has_headings(head[0]) or head[0].strip() == "[")
    if not is_table and (not head or any(reader.matches(head) for reader in FORMATS.values())):
        if conll.matches(head) and _may_be_names(opening):
            raise LineError(path, 1, "is O a type, or CoNLL's tag for no name? Head a table `name` and `types`")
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


def _may_be_names(opening: list[Line]) -> bool:
    """Whether columns with Os in them have neither sentence breaks nor tags such as B-PER."""
    has_gaps = opening[-1][0] - opening[0][0] >= len(opening)
    return not has_gaps and not any(word != "O" and conll.is_tag(word) for _, line in opening for word in _fields(line))


def _fields(line: str) -> list[str]:
    """The words before any comment, on a line that was typed or that a spreadsheet saved."""
    start = _CSV_START.match(line) if len(line) < csv.field_size_limit() else None
    cells = next(csv.reader([line], delimiter=start[1], skipinitialspace=True)) if start else tsv.split_cells(line)
    return list(takewhile(lambda word: word[0] != "#", " ".join(cells).split()))


def _read_rules(path: files.PathLike, encoding: str | None) -> Seeds:
    rules: dict[str, str] = {}
    for number, line in read_lines(path, encoding):
        fields = " ".join(_fields(line))
        if not fields or fields.lower().startswith("label feature"):
            continue
        if not (rule := _RULE.fullmatch(fields)):
            raise LineError(path, number, "expected a label and a feature, as in: PER X2_Mr.")
        try:
            label = lineage(rule[1])[-1]
        except UserError as error:
            raise LineError(path, number, error) from None
        if rules.setdefault(rule[2], label) != label:
            raise LineError(path, number, f"{rule[2]} is already a seed for {rules[rule[2]]}")
    return Seeds(rules, [])
