"""Finds and types names with a trained model."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fet_jax import files, hub, scoring, text
from fet_jax.corpus import Mention, Sentence, chunks, span_problem
from fet_jax.cotrain import tagger as rules
from fet_jax.errors import UserError
from fet_jax.formats import jsonl
from fet_jax.rendering import Mentions
from fet_jax.tagger import Answer, Name, Tagger
from fet_jax.taxonomy import Labels

if TYPE_CHECKING:
    from jax.sharding import Mesh


class Typer:
    """
    >>> typer = Typer.load("runs/bbn")
    >>> typer.predict("Ford hired Ann Lee.")
    """

    def __init__(self, tagger: Tagger) -> None:
        self.tagger = tagger

    @classmethod
    def load(cls, path: files.PathLike, devices: "Mesh | None" = None) -> "Typer":
        """Loads a run, a model's folder or a model on the hub, onto this process's devices unless a mesh is given."""
        found = hub.locate(path)
        folder = files.resolve(found)
        if not (folder / rules.MANIFEST).exists():
            return cls(_neural(found, devices))
        detector = folder / rules.DETECTOR
        return cls(rules.load(folder, _neural(detector, devices) if detector.exists() else None))

    @property
    def types(self) -> Labels:
        return self.tagger.taxonomy.types

    def predict(self, text: str, spans: Iterable[Sequence[int]] | None = None) -> Mentions:
        """Types each `(start, end)` of character offsets or, with no spans, each name that it finds in the text.

        Each result has `start`, `end`, `text`, `labels` and `scores`. `labels` is the type path from the top down, and
        each score is the probability of that type or one below it. A name that was found also has a `span_score`.
        """
        if not isinstance(text, str):
            raise TypeError(f"predict takes one string, not {type(text).__name__}; predict_texts takes many")
        return next(self.predict_texts([text])) if spans is None else Mentions(text, self._at_spans(text, spans))

    def predict_texts(self, texts: Iterable[str]) -> Iterator[Mentions]:
        """`predict` for each text, in batches."""
        for row in self.predict_corpus(Sentence([], [], marks="none", text=each) for each in texts):
            yield Mentions(row["text"], row["mentions"])

    def predict_corpus(self, sentences: Iterable[Sentence], *, find: bool = False) -> Iterator[dict[str, Any]]:
        """One row of the corpus format for each sentence, in order. Labels that came with a mention move to `gold`.

        Names are sought in rows with no `mentions` or, with `find`, in all.
        """
        for chunk in chunks(sentences):
            rows = [replace(row, mentions=[], marks="none") for row in chunk] if find else chunk
            answers = iter(self.tagger.classify(rows))
            found = self._search([row for row in rows if row.marks == "none"])
            for row in rows:
                typed = jsonl.row(row, [_gold(mention) | _typed(next(answers)) for mention in row.mentions])
                yield typed | {"mentions": next(found)} if row.marks == "none" else typed

    def evaluate(self, sentences: Iterable[Sentence]) -> dict[str, Any]:
        """The scores on the labelled mentions. Gold types that the model lacks count as errors, and are listed."""
        return scoring.evaluate(self.tagger, sentences)

    def _at_spans(self, string: str, spans: Iterable[Sequence[int]]) -> Iterator[dict[str, Any]]:
        checked = [(operator.index(start), operator.index(end)) for start, end in spans]
        for start, end in checked:
            if problem := span_problem(start, end, len(string)) or (string[start:end].isspace() and "empty span"):
                raise UserError(f"({start}, {end}) in a text of {len(string)} characters: {problem}")
        tokens, token_spans = text.split_at(string, checked)
        answers = self.tagger.classify([Sentence(tokens, [Mention(*span) for span in token_spans])])
        for (start, end), answer in zip(checked, answers, strict=True):
            yield {"start": start, "end": end, "text": string[start:end]} | _typed(answer)

    def _search(self, rows: Sequence[Sentence]) -> Iterator[list[dict[str, Any]]]:
        """The mentions of each row, with character offsets if it is a string."""
        if not self.tagger.finds_names:
            raise UserError(
                "this model cannot find names, so it needs spans: spans=[(start, end), ...], or rows with `mentions`. "
                "A model learns to find them from sentences with all their names marked, in the shared layout"
            )
        parts = [[row.tokens] if row.text is None else list(text.sentences(row.text)) for row in rows]
        found = iter(self.tagger.find([tokens for sentences in parts for tokens in sentences]))
        for row, sentences in zip(rows, parts, strict=True):
            tokens: list[str] = []
            names: list[Name] = []
            for sentence in sentences:
                names += (n._replace(start=n.start + len(tokens), end=n.end + len(tokens)) for n in next(found))
                tokens += sentence
            offsets = text.locate(tokens, row.text) if names and row.text else []
            yield [_described(name, tokens, offsets, row.text) for name in names]


def _neural(path: files.PathLike, devices: "Mesh | None") -> Tagger:
    from fet_jax import model, neural  # a list of rules needs no JAX, which is slow to import

    return neural.NeuralTagger(model.load(path), devices)


def _described(name: Name, tokens: list[str], offsets: list[text.Offsets], string: str | None) -> dict[str, Any]:
    start, end = (name.start, name.end) if string is None else (offsets[name.start][0], offsets[name.end - 1][1])
    spelling = " ".join(tokens[start:end]) if string is None else string[start:end]
    return {"start": start, "end": end, "text": spelling} | _typed(name.answer) | {"span_score": name.probability}


def _typed(answer: Answer) -> dict[str, Any]:
    return {"labels": list(answer.labels), "scores": list(answer.scores)}


def _gold(mention: Mention) -> dict[str, Any]:
    is_a_prediction = "scores" in (mention.source or ())
    return {"gold": list(mention.labels)} if mention.labels and not is_a_prediction else {}
