"""Prepared data: a TFDS data set of ArrayRecord shards, one record a sentence.

The shards are written here and only described through TFDS, whose own writer needs TensorFlow for large splits.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter
from etils import epath
from tensorflow_datasets.proto import tf_example_pb2

from fet_jax import files
from fet_jax.corpus import Mention, Sentence
from fet_jax.data.dataset import BLOCK_SIZE, FORMAT, MANIFEST, VERSION
from fet_jax.data.summary import summarise
from fet_jax.errors import UserError
from fet_jax.taxonomy import Labels, Taxonomy

_NAME = "fet_jax"
# TFDS reads records at random, which needs one record a group; and one sentence is too little to compress.
_WRITER_OPTIONS = "group_size:1,uncompressed"


def prepare(
    splits: Mapping[str, Iterable[Sentence]], out: files.PathLike, notes: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Writes the splits to the new folder `out`, whole or not at all, and returns its manifest.

    Each split is read twice: the masks need the list of types.
    """
    with files.new_folder(files.resolve(out), MANIFEST) as folder:
        summaries = {name: summarise(sentences) for name, sentences in splits.items()}
        for name, summary in summaries.items():
            if summary["mentions"] == summary["unlabelled"]:
                raise UserError(f"the {name} split has no labelled mention")
        taxonomy = Taxonomy(path for summary in summaries.values() for path in summary.pop("type_counts"))
        for name, summary in summaries.items():
            summary["shards"] = _write_split(folder, name, splits[name], summary["sentences"], taxonomy)
            summary["sha256"] = hashlib.sha256("".join(s["sha256"] for s in summary["shards"]).encode()).hexdigest()
        _write_tfds_metadata(folder, summaries, taxonomy)
        manifest = {"format": FORMAT, "version": VERSION, "types": taxonomy.types, "splits": summaries, "notes": notes}
        files.write_json(epath.Path(folder, MANIFEST), manifest)
    return manifest


def read_shard(path: epath.Path, sha256: str, types: list[str]) -> Iterator[Sentence]:
    @lru_cache(maxsize=1 << 12)
    def labels(mask: bytes) -> Labels:
        return tuple(types[number] for number in np.flatnonzero(np.frombuffer(mask, bool)))

    with files.local_copy(path) as local:
        if files.sha256(epath.Path(local)) != sha256:
            raise UserError(f"{path} is damaged: its hash is not the one recorded when it was prepared")
        reader = ArrayRecordReader(local)
        width = len(types)
        for _ in range(reader.num_records()):
            feature = tf_example_pb2.Example.FromString(reader.read()).features.feature
            masks = feature["type_mask"].bytes_list.value[0]
            spans = zip(feature["start"].int64_list.value, feature["end"].int64_list.value, strict=True)
            mentions = [Mention(*span, labels(masks[i * width : (i + 1) * width])) for i, span in enumerate(spans)]
            source = msgspec.json.decode(feature["metadata"].bytes_list.value[0])
            yield Sentence(list(map(bytes.decode, feature["tokens"].bytes_list.value)), mentions, source)
        reader.close()


def _write_split(
    folder: Path, split: str, sentences: Iterable[Sentence], count: int, taxonomy: Taxonomy
) -> list[dict[str, Any]]:
    @lru_cache(maxsize=1 << 12)
    def mask(labels: Labels) -> bytes:
        return taxonomy.masks([labels]).tobytes()

    shards: list[dict[str, Any]] = []
    stream, total = iter(sentences), -(-count // BLOCK_SIZE)
    for number in range(total):
        path = folder / f"{_NAME}-{split}.array_record-{number:05}-of-{total:05}"
        writer = ArrayRecordWriter(str(path), _WRITER_OPTIONS)
        written = 0
        for sentence in islice(stream, BLOCK_SIZE):
            writer.write(_serialise(sentence, b"".join([mask(mention.labels) for mention in sentence.mentions])))
            written += 1
        writer.close()
        shards.append({"file": path.name, "records": written, "sha256": files.sha256(epath.Path(path))})
    if sum(shard["records"] for shard in shards) != count or next(stream, None):
        raise UserError(f"the {split} file changed while it was being read")
    return shards


def _serialise(sentence: Sentence, masks: bytes) -> bytes:
    example = tf_example_pb2.Example()
    feature = example.features.feature
    feature["tokens"].bytes_list.value.extend(list(map(str.encode, sentence.tokens)))
    feature["start"].int64_list.value.extend([mention.start for mention in sentence.mentions])
    feature["end"].int64_list.value.extend([mention.end for mention in sentence.mentions])
    feature["type_mask"].bytes_list.value.append(masks)
    metadata = {k: v for k, v in (sentence.source or {}).items() if k not in ("tokens", "text", "mentions")}
    feature["metadata"].bytes_list.value.append(msgspec.json.encode(metadata))
    return example.SerializeToString(deterministic=True)


def _write_tfds_metadata(folder: Path, summaries: Mapping[str, Any], taxonomy: Taxonomy) -> None:
    offsets = tfds.features.Tensor(shape=(None,), dtype=np.int64)
    features = {
        "tokens": tfds.features.Tensor(shape=(None,), dtype=np.str_),
        "start": offsets,
        "end": offsets,
        "type_mask": tfds.features.Tensor(shape=(None, len(taxonomy)), dtype=np.bool_, encoding="bytes"),
        "metadata": tfds.features.Text(),
    }
    splits = [
        tfds.core.SplitInfo(
            name=name,
            shard_lengths=[shard["records"] for shard in summary["shards"]],
            num_bytes=sum((folder / shard["file"]).stat().st_size for shard in summary["shards"]),
        )
        for name, summary in summaries.items()
    ]
    tfds.folder_dataset.write_metadata(
        data_dir=folder,
        features=tfds.features.FeaturesDict(features),
        split_infos=splits,
        version=f"{VERSION}.0.0",
        description=f"Sentences with typed mentions. The columns of type_mask are the `types` in {MANIFEST}.",
        check_data=False,
    )
