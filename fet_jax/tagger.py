"""What `Typer` needs of a trained model, of either kind."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from fet_jax.corpus import Sentence
from fet_jax.taxonomy import Labels, Taxonomy


class Answer(NamedTuple):
    """A type path from the top down, and for each type the probability of it or one below it."""

    labels: Labels
    scores: Sequence[float]


class Name(NamedTuple):
    """Tokens `start` to `end` (exclusive), and the probability that they are a name."""

    start: int
    end: int
    answer: Answer
    probability: float


class Tagger(Protocol):
    taxonomy: Taxonomy
    finds_names: bool

    def classify(self, sentences: Sequence[Sentence]) -> list[Answer]:
        """One answer for each mention, in order."""

    def find(self, sentences: Sequence[Sequence[str]]) -> list[list[Name]]:
        """The names in each list of tokens, from left to right."""
