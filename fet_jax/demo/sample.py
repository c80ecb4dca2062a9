"""Builds the demo's corpus from the model-written names and sentences in sample.yaml."""

import json
import random
from collections.abc import Iterator
from importlib import resources
from itertools import product
from pathlib import Path
from typing import Any

import yaml

_OPENINGS = ("", "", "on Monday", "last year", "reports say", "to general surprise ,", "once again")
_ENDINGS = (".", ".", "this week .", ", sources said .", "on Friday .", ", a newspaper reported .")


def write_sample(folder: Path) -> None:
    """Writes train, dev and test files, which share no pairing of name and sentence.

    A train mention gets every type that the dictionary gives its name; dev and test have the true one.
    """
    sample = yaml.safe_load(resources.files(__package__).joinpath("sample.yaml").read_text("utf-8"))
    rng = random.Random(0)
    pairings = [(path, *pair) for path, entry in sample.items() for pair in product(entry["names"], entry["sentences"])]
    rng.shuffle(pairings)
    tenth = len(pairings) // 10

    def rows(chosen: list[tuple[str, str, str]], noisy: bool) -> Iterator[dict[str, Any]]:
        for path, name, sentence in chosen:
            before, after = sentence.split("{}")
            left = f"{rng.choice(_OPENINGS)} {before}".split()
            tokens = [*left, *name.split(), *after.split(), *rng.choice(_ENDINGS).split()]
            labels = [other for other, entry in sample.items() if name in entry["names"]] if noisy else [path]
            mention = {"start": len(left), "end": len(left) + len(name.split()), "labels": labels}
            yield {"tokens": tokens, "mentions": [mention]}

    folder.mkdir(parents=True, exist_ok=True)
    splits = {"test": pairings[:tenth], "dev": pairings[tenth : 2 * tenth], "train": 3 * pairings[2 * tenth :]}
    for split, chosen in splits.items():
        lines = [json.dumps(row) + "\n" for row in rows(chosen, noisy=split == "train")]
        (folder / f"{split}.jsonl").write_text("".join(lines), "utf-8", newline="\n")
