"""Opens what `--data` names: prepared shards, or a folder of train.*, dev.* and test.* files."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypedDict

from etils import epath

from fet_jax import files, text
from fet_jax.corpus import Sentence
from fet_jax.errors import UserError
from fet_jax.formats import Corpus

MANIFEST = "fet_jax.json"
FORMAT = "fet-jax data set"
VERSION = 1

# Sentences in a shard, and in a block that is tokenised at once: files and their shards then train alike.
BLOCK_SIZE = 32_768

_SYSTEM_FILES = ("desktop.ini", "thumbs.db")
_FILE_STEMS = {"train": ("train",), "dev": ("dev", "valid", "validation", "val"), "test": ("test",)}


class _Shard(TypedDict):
    file: str
    sha256: str


class _StoredSplit(TypedDict):
    sha256: str
    shards: list[_Shard]


class _Manifest(TypedDict):
    types: list[str]
    splits: dict[str, _StoredSplit]


@dataclass(frozen=True)
class Split:
    """Sentences that can be read many times. `parts` can be read apart, by different hosts."""

    name: str
    sha256: str
    parts: Sequence[Callable[[], Iterable[Sentence]]]

    def __iter__(self) -> Iterator[Sentence]:
        for part in self.parts:
            yield from part()


def open_dataset(path: files.PathLike, encoding: str | None = None) -> dict[str, Split]:
    folder = files.resolve(path)
    if not folder.is_dir():
        raise UserError(f"{path} is not a folder; give one from `fet-jax prepare`, or one with a train.* file")
    return _open_prepared(folder) if (folder / MANIFEST).exists() else _open_files(folder, encoding)


def open_file(path: files.PathLike, encoding: str | None = None) -> Split:
    file = files.resolve(path)
    return Split(str(file), files.sha256(file), [Corpus(file, encoding).__iter__])


def in_memory(name: str, sentences: Sequence[Sentence]) -> Split:
    digest = hashlib.sha256()
    for sentence in sentences:
        digest.update(repr((sentence.tokens, [(m.start, m.end, m.labels) for m in sentence.mentions])).encode())
    return Split(name, digest.hexdigest(), [sentences.__iter__])


def open_corpus(
    path: files.PathLike, split: str = "test", encoding: str | None = None, *, raw: bool = False
) -> Iterable[Sentence]:
    """A corpus file, or one split of a data folder."""
    if path == "-" or not files.resolve(path).is_dir():
        return Corpus(path, encoding, raw=raw)
    splits = open_dataset(path, encoding)
    if split not in splits:
        raise UserError(f"{path} has no {split} split; it has {', '.join(splits) or 'none'}")
    return splits[split]


def read_text(path: files.PathLike, encoding: str | None = None) -> Iterator[Sentence]:
    """Tokenised sentences from plain text, any corpus, prepared data's train split, or a folder of such files.

    Raw rows are cut into sentences. Rows with mentions stay as they are.
    """
    folder = None if path == "-" else files.resolve(path)
    if folder is None or not folder.is_dir():
        return _split_raw(Corpus(path, encoding, raw=True))
    if (folder / MANIFEST).exists():
        return iter(open_corpus(path, "train"))
    # Listed now, before the caller can put its output there.
    found = [(entry, str(entry.relative_to(folder))) for entry in _text_files(folder)]
    if not found:
        raise UserError(f"{path} holds no text file")
    return (
        replace(sentence, source=(sentence.source or {}) | {"file": name})
        for entry, name in found
        for sentence in _split_raw(Corpus(entry, encoding, raw=True, may_be_empty=True))
    )


def _text_files(folder: epath.Path) -> Iterator[epath.Path]:
    for entry in sorted(folder.iterdir()):
        if not entry.name.startswith((".", "~$", "__MACOSX")) and entry.name.lower() not in _SYSTEM_FILES:
            yield from _text_files(entry) if entry.is_dir() else [entry]


def _split_raw(rows: Iterable[Sentence]) -> Iterator[Sentence]:
    for row in rows:
        if row.marks == "none" and row.text is not None:
            metadata = row.metadata
            yield from (Sentence(tokens, [], metadata, "none") for tokens in text.sentences(row.text))
        else:
            yield row


def fingerprint(types: Sequence[str], shards: Iterable[Mapping[str, Any]]) -> str:
    """Of a prepared split. Its masks mean nothing without the types."""
    return hashlib.sha256(json.dumps([types, [shard["sha256"] for shard in shards]]).encode()).hexdigest()


def _open_prepared(folder: epath.Path) -> dict[str, Split]:
    from fet_jax.data.shards import read_shard  # TFDS is slow to import, and plain files do not need it

    manifest = files.read_manifest(folder / MANIFEST, FORMAT, VERSION, _Manifest)

    if any(split["sha256"] != fingerprint(manifest["types"], split["shards"]) for split in manifest["splits"].values()):
        raise UserError(f"{folder / MANIFEST} is damaged: its types or shards are not those that were prepared")

    def reader(shard: _Shard) -> Callable[[], Iterable[Sentence]]:
        return partial(read_shard, folder / shard["file"], shard["sha256"], manifest["types"])

    return {
        name: Split(f"{folder}:{name}", split["sha256"], [reader(shard) for shard in split["shards"]])
        for name, split in manifest["splits"].items()
    }


def _open_files(folder: epath.Path, encoding: str | None) -> dict[str, Split]:
    entries = sorted(folder.iterdir())
    splits = {}
    for name, stems in _FILE_STEMS.items():
        found = [entry for entry in entries if entry.name.lower().partition(".")[0] in stems and not entry.is_dir()]
        if len(found) > 1:
            raise UserError(f"{folder} has more than one {name} file: {', '.join(entry.name for entry in found)}")
        if found:
            splits[name] = open_file(found[0], encoding)
    return splits
