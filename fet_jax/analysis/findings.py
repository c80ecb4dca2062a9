"""What a report says about one run, as plain values."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

from fet_jax import decoding, metrics, vat
from fet_jax.corpus import Mention, Sentence, labelled
from fet_jax.taxonomy import Labels, terminals
from fet_jax.typer import Typer

NEIGHBOURS = 20
LDS_RADIUS = 0.05  # of |z|, for every run alike
_MOST_SCORED, _MOST_SEARCHED, _MOST_PLOTTED = 20_000, 5_000, 1_500
_LISTED, _EXAMPLES, _WORDS_A_SIDE = 15, 3, 12


class Quote(NamedTuple):
    before: str
    name: str
    after: str


@dataclass(frozen=True)
class Findings:
    scores: dict[str, Any]
    by_type: list[dict[str, Any]]
    by_depth: list[dict[str, Any]]
    confusions: list[dict[str, Any]]
    neighbours: dict[str, float]
    lds: np.ndarray
    plane: np.ndarray  # t-SNE coordinates of the mentions that `lds` is for
    mean_lds: float


def examine(typer: Typer, sentences: Iterable[Sentence]) -> Findings:
    sample = _sample(sentences, _MOST_SCORED)
    mentions = [(sentence, mention) for sentence in sample for mention in sentence.mentions]
    gold = [mention.labels for _, mention in mentions]
    z = typer.features(sample)
    guesses = typer.paths_of(z)
    outcomes = Counter(zip(gold, guesses, strict=True))

    mistakes = defaultdict(list)
    for place, *outcome in zip(mentions, gold, guesses, strict=True):
        if outcome[0] != outcome[1]:
            mistakes[" ".join(terminals(outcome[0])), outcome[1][-1]].append(place)
    commonest = sorted(mistakes.items(), key=lambda item: -len(item[1]))[:_LISTED]

    # True labels are one path, so a mask of them would leave little to perturb: this LDS is over all types.
    everything = np.ones((len(z), len(typer.types)), bool)
    lds = np.asarray(jax.jit(vat.lds)(typer.head, z, everything, epsilon=LDS_RADIUS * np.linalg.norm(z, axis=-1)))
    plotted = np.random.default_rng(0).permutation(len(z))[:_MOST_PLOTTED]
    return Findings(
        scores=metrics.report(outcomes, typer.taxonomy),
        by_type=sorted(_by_group(outcomes, str), key=lambda row: -row["gold"]),
        by_depth=_by_group(outcomes, lambda path: path.count("/")),
        confusions=[
            {"gold": truth, "guess": guess, "count": len(places), "quotes": [_quote(*p) for p in places[:_EXAMPLES]]}
            for (truth, guess), places in commonest
        ],
        neighbours=neighbour_scores(z, gold),
        lds=lds[plotted],
        plane=_tsne(z[plotted]),
        mean_lds=float(lds.mean()),
    )


def suspects(typer: Typer, train: Iterable[Sentence]) -> list[dict[str, Any]]:
    """The training mentions whose terminals the model believes least."""
    sample = _sample(train, _MOST_SEARCHED)
    mentions = [(sentence, mention) for sentence in sample for mention in sentence.mentions]
    z = typer.features(sample)
    given = [terminals(mention.labels) for _, mention in mentions]
    known = [tuple(path for path in labels if path in typer.taxonomy.index) for labels in given]
    mass = decoding.subtree_mass(vat.linear_head(typer.head, z), typer.taxonomy.paths())
    belief = (np.asarray(mass) * typer.taxonomy.masks(known)).sum(-1)
    guesses = typer.paths_of(z)
    return [
        {"given": " ".join(given[n]), "guess": guesses[n][-1], "belief": belief[n], "quote": _quote(*mentions[n])}
        for n in np.argsort(belief, kind="stable")[: 2 * _LISTED]
        if belief[n] < 0.5
    ]


def neighbour_scores(z: np.ndarray, gold: Sequence[Labels], k: int = NEIGHBOURS) -> dict[str, float]:
    """How well each mention's k nearest neighbours, in order, share its set of types. 0 to 100."""
    k = min(k, len(z) - 1)
    if k < 1:
        return {}
    kinds = np.unique([" ".join(labels) for labels in gold], return_inverse=True)[1]
    hits = kinds[NearestNeighbors(n_neighbors=k).fit(z).kneighbors(return_distance=False)] == kinds[:, None]
    ranks, found = np.arange(1, k + 1), hits.sum(1)
    discount = 1 / np.log2(ranks + 1)
    return {
        "mean accuracy": 100 * hits.mean(),
        "MAP": 100 * ((hits * hits.cumsum(1) / ranks).sum(1) / np.maximum(found, 1)).mean(),
        "NDCG": 100 * (hits @ discount / discount.cumsum()[np.maximum(found - 1, 0)]).mean(),
    }


def _sample(sentences: Iterable[Sentence], most: int) -> list[Sentence]:
    """A reservoir sample, so that memory does not follow the corpus."""
    rng = np.random.default_rng(0)
    kept: list[Sentence] = []
    for seen, sentence in enumerate(labelled(sentences)):
        if seen < most:
            kept.append(sentence)
        elif (place := rng.integers(seen + 1)) < most:
            kept[place] = sentence
    return kept


def _by_group(outcomes: Counter[tuple[Labels, Labels]], group: Any) -> list[dict[str, Any]]:
    gold, guessed, right = (Counter[Any]() for _ in range(3))
    for (truth, guess), count in outcomes.items():
        for tally, paths in ((gold, truth), (guessed, guess), (right, set(truth) & set(guess))):
            for path in paths:
                tally[group(path)] += count
    return [
        {
            "name": name,
            "gold": gold[name],
            "guessed": guessed[name],
            "precision": 100 * right[name] / max(guessed[name], 1),
            "recall": 100 * right[name] / max(gold[name], 1),
            "f1": 200 * right[name] / (gold[name] + guessed[name]),
        }
        for name in sorted(gold | guessed)
    ]


def _quote(sentence: Sentence, mention: Mention) -> Quote:
    edges = max(mention.start - _WORDS_A_SIDE, 0), mention.start, mention.end, mention.end + _WORDS_A_SIDE
    return Quote(*(" ".join(sentence.tokens[edges[n] : edges[n + 1]]) for n in range(3)))


def _tsne(z: np.ndarray) -> np.ndarray:
    if len(z) < 4 or z.shape[1] < 2 or not np.ptp(z, axis=0).any():
        return np.zeros((len(z), 2))
    return TSNE(perplexity=min(30, (len(z) - 1) / 3), max_iter=500, random_state=0).fit_transform(z)
