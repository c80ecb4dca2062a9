"""The counts that describe a corpus."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from fet_jax.corpus import Sentence
from fet_jax.formats import Corpus
from fet_jax.taxonomy import Labels, terminals


def summarise(sentences: Iterable[Sentence]) -> dict[str, Any]:
    rows = 0
    label_sets: Counter[Labels] = Counter()
    for sentence in sentences:
        rows += 1
        for mention in sentence.mentions:
            label_sets[mention.labels] += 1
    mentions, unlabelled = label_sets.total(), label_sets.pop((), 0)
    type_counts: Counter[str] = Counter()
    for labels, count in label_sets.items():
        type_counts.update(dict.fromkeys(labels, count))
    clean = sum(count for labels, count in label_sets.items() if len(terminals(labels)) == 1)
    summary = {
        "sentences": rows,
        "mentions": mentions,
        "unlabelled": unlabelled,
        "types": len(type_counts),
        "clean_fraction": clean / max(mentions - unlabelled, 1),
        "type_counts": dict(sorted(type_counts.items())),
    }
    return summary | what_was_skipped(sentences)


def what_was_skipped(sentences: Iterable[Sentence]) -> dict[str, Any]:
    """For a file that has been read."""
    if not isinstance(sentences, Corpus):
        return {}
    skipped = sentences.skipped
    return {"format": sentences.format, "skipped": dict(skipped.counts), "first_lines": skipped.first_lines}
