"""Reads a corpus in any supported format as a stream of checked sentences."""

import logging
from collections.abc import Iterator
from itertools import chain, islice

from fet_jax import files
from fet_jax.corpus import Sentence
from fet_jax.errors import LineError, UserError
from fet_jax.formats import cetem, conll, features, harem, hipe, jsonl, plain, tsv
from fet_jax.formats.lines import Line, read_lines
from fet_jax.formats.spans import Record, Skipped, check
from fet_jax.taxonomy import add_types

# Each has matches(head) and records(path, lines, head), where head is the first lines that are not blank.
FORMATS = {
    "jsonl": jsonl,
    "hipe": hipe,
    "harem": harem,
    "cetempublico": cetem,
    "features": features,
    "tsv": tsv,
    "conll": conll,
}

_HEAD_CHARACTERS = 50_000
_SPANS_BEFORE_EARLY_VERDICT = 2_000

log = logging.getLogger(__name__)


class Corpus:
    """A corpus file. Each pass over it reads it afresh, and leaves what it left out in `skipped`.

    With `raw`, it may also be plain text, or have rows with no `mentions`.
    """

    def __init__(
        self,
        path: files.PathLike,
        encoding: str | None = None,
        *,
        raw: bool = False,
        may_be_empty: bool = False,
        warn: bool = True,
    ) -> None:
        self._raw, self._may_be_empty = raw, may_be_empty
        self.path = path
        self.encoding = encoding
        self.format = ""
        self.skipped = Skipped()
        self._warn = warn

    def __iter__(self) -> Iterator[Sentence]:
        lines = read_lines(self.path, self.encoding)
        opening: list[Line] = []
        size = 0
        for line in lines:
            if opening or line[1].strip():
                opening.append(line)
                size += len(line[1]) + 1
            if size > _HEAD_CHARACTERS:
                break
        head = [text for _, text in opening if text.strip()]
        if not head and self._may_be_empty:
            return
        if not head:
            raise LineError(self.path, 1, "the file is empty")
        formats = FORMATS | {"text": plain} if self._raw else FORMATS
        if self._raw and len(head) == 1:  # "Take I-95 north" is prose, and not a token with its tags
            del formats["conll"]
        self.format = next((name for name, reader in formats.items() if reader.matches(head)), "")
        if not self.format:
            problem = "not JSON Lines, tab-separated mentions (start, end, sentence, labels) or CoNLL columns"
            raise LineError(self.path, opening[0][0], problem)

        self.skipped = skipped = Skipped()
        sentences = self._checked(formats[self.format].records(self.path, chain(opening, lines), head))
        # A wrong convention is refused before any sentence is handed on, not after an hour's work.
        early = []
        for sentence in islice(sentences, _SPANS_BEFORE_EARLY_VERDICT):
            early.append(sentence)
            if skipped.spans_seen >= _SPANS_BEFORE_EARLY_VERDICT:
                break
        if not early:
            raise LineError(self.path, 1, "the file has no rows")
        skipped.refuse_if_systematic(self.path)
        yield from chain(early, sentences)
        skipped.refuse_if_systematic(self.path)
        for note in skipped.describe() if self._warn else ():
            log.warning("%s: %s", self.path, note)
        self._warn = False

    def _checked(self, records: Iterator[tuple[int, Record]]) -> Iterator[Sentence]:
        types: set[str] = set()
        for line, record in records:
            if record.marks == "none" and not self._raw:
                raise LineError(self.path, line, "the row has no `mentions`; `fet-jax label` can mark them")
            try:
                sentence = check(record, line, self.skipped)
                for mention in sentence.mentions:
                    if not types.issuperset(mention.labels):
                        add_types(types, mention.labels)
            except UserError as error:
                raise LineError(self.path, line, error) from None
            yield sentence
