"""Writes a cleaned copy of a noisy corpus."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import msgspec
import numpy as np

from fet_jax import decoding, files, vat
from fet_jax.analysis import denoiser
from fet_jax.corpus import Sentence, chunks, labelled
from fet_jax.errors import UserError
from fet_jax.formats import jsonl
from fet_jax.neural import NeuralTagger
from fet_jax.taxonomy import Labels, Taxonomy, with_ancestors


def denoise(
    tagger: NeuralTagger, corpus: Iterable[Sentence], trusted: Iterable[Sentence], out: files.PathLike, seed: int = 0
) -> Counter[str]:
    """Filters and relabels `corpus`, which is read twice, and counts what became of its mentions.

    Each mention keeps its old labels under `given`. One that is filtered out stays, with no labels.
    """
    files.refuse_existing(out)  # now, and not after the learning
    gold = list(labelled(trusted))
    gold_sets, noisy_sets = _label_sets(gold), _label_sets(labelled(corpus))
    if not gold_sets or not noisy_sets:
        raise UserError(f"the {'corpus' if gold_sets else 'trusted file'} has no labelled mention")
    taxonomy = Taxonomy([*tagger.taxonomy.types, *(path for labels in {*gold_sets, *noisy_sets} for path in labels)])

    def evidence(sentences: Sequence[Sentence]) -> tuple[np.ndarray, np.ndarray]:
        z = tagger.features(sentences)
        mass = np.zeros((len(z), len(taxonomy)), np.float32)
        logits = vat.linear_head(tagger.head, z)
        mass[:, [taxonomy.index[path] for path in tagger.taxonomy.types]] = decoding.subtree_mass(
            logits, tagger.taxonomy.paths()
        )
        return z, mass

    params = denoiser.fit(*evidence(gold), taxonomy.masks(gold_sets), noisy_sets, taxonomy, seed)
    judge = jax.jit(denoiser.Denoiser().apply)
    counts: Counter[str] = Counter()
    with files.new_file(out) as file:
        for chunk in chunks(corpus):
            known = list(labelled(chunk))
            verdicts: Any = judge(params, *evidence(known), taxonomy.masks(_label_sets(known))) if known else ([], [])
            verdict = zip(*jax.device_get(verdicts), strict=True)
            for sentence in chunk:
                changes = [
                    _change(m.labels, next(verdict), taxonomy, counts) if m.labels else {} for m in sentence.mentions
                ]
                file.write(msgspec.json.encode(jsonl.row(sentence, changes)) + b"\n")
    return counts


def _label_sets(sentences: Iterable[Sentence]) -> list[Labels]:
    return [mention.labels for sentence in sentences for mention in sentence.mentions]


def _change(given: Labels, verdict: tuple[Any, ...], taxonomy: Taxonomy, counts: Counter[str]) -> dict[str, Any]:
    wrong, logits = verdict
    labels = () if wrong > 0 else with_ancestors(tuple(taxonomy.types[n] for n in np.flatnonzero(logits > 0))) or given
    counts["unchanged" if labels == given else "relabelled" if labels else "filtered out"] += 1
    return {"labels": labels, "given": given}
