import json
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers import row, write_rows

from data_prep.build import build
from fet_jax.data import shards
from fet_jax.data.dataset import open_corpus, open_dataset
from fet_jax.errors import UserError
from fet_jax.formats import Corpus

ROWS = [row("Zoë met Bo", (0, 1, "/p/a"), (2, 3, "/q"), fileid="x"), row(""), row("no names"), row("Bo", (0, 1, "/p"))]


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "BLOCK_SIZE", 3)
    shards.prepare({"train": Corpus(write_rows(tmp_path / "train.jsonl", ROWS))}, tmp_path / "data")
    return tmp_path / "data"


def test_shards_hold_the_corpus(prepared):
    def contents(sentences):
        return [(s.tokens, [(m.start, m.end, m.labels) for m in s.mentions], s.source.get("fileid")) for s in sentences]

    split = open_dataset(prepared)["train"]
    assert len(split.parts) == 2 and contents(split) == contents(Corpus(prepared.parent / "train.jsonl"))


def test_tfds_reads_them_without_tensorflow(prepared):
    records = list(tfds.builder_from_directory(prepared).as_data_source("train"))
    assert [token.decode() for token in records[0]["tokens"]] == ["Zoë", "met", "Bo"]
    assert (records[0]["start"].tolist(), records[0]["end"].tolist()) == ([0, 2], [1, 3])
    np.testing.assert_array_equal(records[0]["type_mask"], [[1, 1, 0], [0, 0, 1]])
    assert [len(record["start"]) for record in records] == [2, 0, 0, 1]
    assert "tensorflow" not in sys.modules


def test_a_failure_leaves_nothing_and_nothing_is_overwritten(prepared, tmp_path):
    (tmp_path / "bad.jsonl").write_text(json.dumps(ROWS[0]) + "\n{")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(UserError, match=r"bad\.jsonl:2"):
        shards.prepare(
            {"train": Corpus(tmp_path / "train.jsonl"), "dev": Corpus(tmp_path / "bad.jsonl")}, tmp_path / "new"
        )
    with pytest.raises(UserError, match="already exists"):
        shards.prepare({"train": Corpus(tmp_path / "train.jsonl")}, prepared)
    assert sorted(tmp_path.rglob("*")) == before


def test_damaged_and_newer_data_is_refused(prepared):
    shard = next(prepared.glob("*00001-of-00002"))
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(UserError, match="damaged"):
        list(open_corpus(prepared, "train"))
    manifest = prepared / "fet_jax.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(UserError, match="version 99"):
        open_dataset(prepared)


def test_a_recipe_filters_splits_and_counts(tmp_path):
    write_rows(tmp_path / "train.json", [row("a b", (0, 1, "/X/Y"), (1, 2, "/X", "/Z"))])
    write_rows(tmp_path / "test.json", [row(f"w{n} b", (0, 1, "/X"), (1, 2, "/FAC/ROAD")) for n in range(30)])
    counts = {what: ours for what, ours, _ in build("bbn", tmp_path, str(tmp_path / "out"))}
    assert list(counts.values()) == [3, 2, 2, 50, 30, 100]
    dev, test, full = ({s.tokens[0] for s in open_corpus(tmp_path / "out", n)} for n in ("dev", "test", "test_full"))
    assert (len(dev), len(test)) == (3, 27) and dev | test == full


def test_gold_dev_joins_train_on_request(tmp_path):
    for name in ("g_train.json", "g_dev.json", "g_test.json"):
        write_rows(tmp_path / name, [row("a b", (0, 1, "/x"))] * 10)
    assert ("train mentions", 20, 253_241) in build("ontonotes", tmp_path, str(tmp_path / "out"), add_gold_dev=True)
    assert json.loads((tmp_path / "out/fet_jax.json").read_text())["notes"]["add_gold_dev"]


@pytest.mark.parametrize(("name", "mentions"), [("bbn", 12_845), ("ontonotes", 8_963), ("figer", 563)])
def test_public_test_sets_match_the_paper(public_data, tmp_path, name, mentions):
    assert ("test mentions", mentions, mentions) in build(
        name, public_data / "benchmarks" / name, str(tmp_path / "out")
    )
