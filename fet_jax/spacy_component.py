"""A spaCy component that types `doc.ents`: `nlp.add_pipe("fet_jax", config={"model": "runs/mine"})`."""

from collections.abc import Iterable, Iterator

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import minibatch

from fet_jax.corpus import Mention, Sentence
from fet_jax.typer import Typer

for _name in ("fet_labels", "fet_scores"):
    if not Span.has_extension(_name):
        Span.set_extension(_name, default=None)


@Language.factory("fet_jax", assigns=["span._.fet_labels", "span._.fet_scores"])
class EntityTyper:
    """Sets `fet_labels` and `fet_scores` on each entity, and leaves its own label as it is."""

    def __init__(self, nlp: Language, name: str, model: str) -> None:
        self._typer = Typer.load(model)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            rows = [row for doc in batch for row in _sentences(doc)]
            entities = (entity for doc in batch for entity in doc.ents)
            for entity, answer in zip(entities, self._typer.tagger.classify(rows), strict=True):
                entity._.fet_labels, entity._.fet_scores = list(answer.labels), list(answer.scores)
            yield from batch


def _sentences(doc: Doc) -> Iterator[Sentence]:
    """The entities in order, each in its sentence if the pipeline marks those."""
    has_sentences, row, bounds = doc.has_annotation("SENT_START"), None, None
    for entity in doc.ents:
        start, end = (entity[0].sent.start, entity[-1].sent.end) if has_sentences else (0, len(doc))
        if row is None or bounds != (start, end):
            yield from [row] if row else []
            row, bounds = Sentence([token.text for token in doc[start:end]], []), (start, end)
        row.mentions.append(Mention(entity.start - start, entity.end - start))
    yield from [row] if row else []
