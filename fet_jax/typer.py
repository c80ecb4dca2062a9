"""Types mentions with a trained model."""

import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from fet_jax import files, mesh, metrics, model
from fet_jax.corpus import Mention, Sentence, span_problem, split_text
from fet_jax.data.examples import tokenise
from fet_jax.errors import UserError
from fet_jax.formats import jsonl
from fet_jax.inference import Predictor
from fet_jax.taxonomy import Labels

# Enough rows to pack tightly, and few enough that memory does not follow the input's size.
_CHUNK_TOKENS = 300_000


class Typer:
    """
    >>> typer = Typer.load("runs/bbn")
    >>> typer.predict("Ford hired Ann Lee.", spans=[(0, 4)])
    """

    def __init__(self, trained: model.Model, devices: Mesh | None = None) -> None:
        devices = mesh.local_devices() if devices is None else devices
        self._params = mesh.put(trained.params, mesh.replicated(devices))
        self._predictor = Predictor(trained, devices)
        self._tokenizer = trained.tokenizer
        self.taxonomy = trained.taxonomy
        self.depth_threshold = trained.depth_threshold

    @classmethod
    def load(cls, path: files.PathLike, devices: Mesh | None = None) -> "Typer":
        """Loads a run or a model folder, onto this process's devices unless a mesh is given."""
        return cls(model.load(path), devices)

    @property
    def types(self) -> Labels:
        return self.taxonomy.types

    def predict(self, text: str, spans: Iterable[Sequence[int]] | None = None) -> list[dict[str, Any]]:
        """For each `(start, end)` of character offsets: its `start`, `end`, `text`, `labels` and `scores`.

        `labels` is the type path from the top down. Each score is the probability of that type or one below it.
        """
        if spans is None:
            raise UserError("this model types given mentions: pass spans=[(start, end), ...]")
        checked = [(operator.index(start), operator.index(end)) for start, end in spans]
        for start, end in checked:
            if problem := span_problem(start, end, len(text)) or (text[start:end].isspace() and "empty span"):
                raise UserError(f"({start}, {end}) in a text of {len(text)} characters: {problem}")
        tokens, token_spans = split_text(text, checked)
        answers = self._answers([Sentence(tokens, [Mention(*span) for span in token_spans])])
        return [{"start": start, "end": end, "text": text[start:end], **next(answers)} for start, end in checked]

    def predict_corpus(self, sentences: Iterable[Sentence]) -> Iterator[dict[str, Any]]:
        """One row of the corpus format for each sentence, in order. Labels that came with a mention move to `gold`."""
        for chunk in chunks(sentences):
            answers = self._answers(chunk)
            for sentence in chunk:
                yield jsonl.row(sentence, [_gold(mention) | next(answers) for mention in sentence.mentions])

    def features(self, sentences: Iterable[Sentence]) -> np.ndarray:
        """The encoder's output for each mention: the `z` that `vat.lds` takes, with `head` as its `params`."""
        return self._predictor.features(self._params, tokenise(sentences, self._tokenizer))

    def paths_of(self, z: np.ndarray) -> list[Labels]:
        """The type paths that these features are given."""
        types, _ = self._predictor.decide(jax.device_get(self._predictor.decode(self.head, z)), self.depth_threshold)
        return [self.taxonomy.lineages[number] for number in types]

    @property
    def head(self) -> model.Params:
        return self._params["head"]

    def evaluate(self, sentences: Iterable[Sentence]) -> dict[str, Any]:
        """The scores on the labelled mentions. Gold types that the model lacks count as errors, and are listed."""
        outcomes: Counter[tuple[Labels, Labels]] = Counter()
        for chunk in chunks(sentences):
            examples = tokenise(chunk, self._tokenizer, labelled_only=True)
            guesses = self._predictor.guess(self._params, examples)
            outcomes += self._predictor.outcomes(examples, guesses, self.depth_threshold)
        if not outcomes:
            raise UserError("there is no labelled mention to score")
        return metrics.report(outcomes, self.taxonomy)

    def _answers(self, sentences: Sequence[Sentence]) -> Iterator[dict[str, Any]]:
        guesses = self._predictor.guess(self._params, tokenise(sentences, self._tokenizer))
        types, dropped = self._predictor.decide(guesses, self.depth_threshold)
        masses = guesses.mass.astype(float).round(4).tolist()
        for number, skip, mass in zip(types.tolist(), dropped.tolist(), masses, strict=True):
            path = self.taxonomy.lineages[number]
            yield {"labels": list(path), "scores": mass[skip : skip + len(path)][::-1]}


def _gold(mention: Mention) -> dict[str, Any]:
    is_a_prediction = "scores" in (mention.source or ())
    return {"gold": list(mention.labels)} if mention.labels and not is_a_prediction else {}


def chunks(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    chunk, size = [], 0
    for sentence in sentences:
        chunk.append(sentence)
        size += len(sentence.tokens) + len(sentence.mentions) + 1
        if size >= _CHUNK_TOKENS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
