"""Times the PyTorch baseline: length-bucketed batches, fused AdamW, masked VAT, and the faster of bf16 and float32."""

import json
import random
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks import measure
from benchmarks.torch_models import Encoded, Example, Nfetc, PairBert, collate
from fet_jax.formats import Corpus
from fet_jax.taxonomy import Labels, Taxonomy, terminals

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WARM_UP_STEPS = 2


def clock() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def bfloat16_is_faster() -> bool:
    def product_seconds(dtype: Any) -> float:
        matrix = torch.ones(384, 384, dtype=dtype)
        return measure.median_seconds(lambda: matrix @ matrix, 3)

    return DEVICE == "cuda" or product_seconds(torch.bfloat16) < product_seconds(torch.float32)


def read(path: Path) -> tuple[list[Example], list[Labels]]:
    mentions = [(sentence.tokens, mention) for sentence in Corpus(path) for mention in sentence.mentions]
    return [(tokens, m.start, m.end) for tokens, m in mentions], [m.labels for _, m in mentions]


def buckets(encoded: list[Encoded], size: int) -> list[list[int]]:
    """Sorted over the whole set, which leaves less padding than a real run's shuffling could."""
    order = sorted(range(len(encoded)), key=lambda number: len(encoded[number][0]))
    return [order[first : first + size] for first in range(0, len(order), size)]


def masked_vat_loss(head: nn.Linear, z: Tensor, candidates: Tensor, ends: Tensor) -> Tensor:
    def among_candidates(x: Tensor) -> Tensor:
        return torch.where(candidates, head(x), -1e9).log_softmax(1)

    def divergence(x: Tensor) -> Tensor:
        return nn.functional.kl_div(among_candidates(x), reference, reduction="none", log_target=True).sum(1)

    log_p, reference = head(z).log_softmax(1), among_candidates(z).detach()
    nearby = (z.detach() + 1e-3 * torch.randn_like(z)).requires_grad_()
    worst = nn.functional.normalize(torch.autograd.grad(divergence(nearby).sum(), nearby)[0], eps=1e-30)
    selected = (ends.sum(1) == 1) | ((log_p.exp() * candidates).amax(1) > (candidates.sum(1) - 4).sigmoid())
    return (selected * divergence(z + worst) - torch.where(ends, log_p, -1e9).amax(1)).mean()


def main(job: dict[str, Any]) -> dict[str, Any]:
    torch.manual_seed(0)
    train, labels = read(Path(job["data"], "train.jsonl"))
    taxonomy = Taxonomy(path for paths in labels for path in paths)
    candidates = torch.from_numpy(taxonomy.masks(labels)).to(DEVICE)
    ends = torch.from_numpy(taxonomy.masks(list(map(terminals, labels)))).to(DEVICE)
    encoder = Nfetc(job["vectors"]) if job["encoder"] == "nfetc" else PairBert(job["encoder"], job["random_weights"])
    head = nn.Linear(encoder.features, len(taxonomy))
    network = nn.ModuleList([encoder, head]).to(DEVICE)
    optimizer = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], 1e-4, fused=True)
    forward = torch.compile(encoder, dynamic=True) if job["compile"] else encoder
    in_bfloat16 = bfloat16_is_faster()

    def features(encoded: list[Encoded], batch: list[int]) -> Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=in_bfloat16):
            return forward(*collate([encoded[number] for number in batch], DEVICE)).float()

    def step(batch: list[int]) -> None:
        masked_vat_loss(head, features(encoded, batch), candidates[batch], ends[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()

    encoded = encoder.encode(train)
    every_batch = buckets(encoded, job["batch"])
    # Evenly spaced in length, so that a few steps cost what an epoch's do.
    timed = [every_batch[int((number + 0.5) * len(every_batch) / job["steps"])] for number in range(job["steps"])]
    random.Random(0).shuffle(timed)
    network.train()
    step(timed[0])
    clock()
    first_step = measure.since_launch()
    for batch in timed[:WARM_UP_STEPS]:
        step(batch)
    started = clock()
    for batch in timed:
        step(batch)
    train_speed = sum(map(len, timed)) / (clock() - started)

    @torch.inference_mode()
    def predict(examples: list[Example]) -> list[Encoded]:
        encoded = encoder.encode(examples)
        torch.cat([head(features(encoded, batch)).argmax(1) for batch in buckets(encoded, job["batch"])]).tolist()
        return encoded

    network.eval()
    test, _ = read(Path(job["predict"]))
    predict(test if job["compile"] or DEVICE == "cuda" else test[: 2 * job["batch"]])
    started = clock()
    test_encoded = predict(test)
    return {
        "train": train_speed,
        "predict": len(test) / (clock() - started),
        "first_step": first_step,
        "train_flops": 3 * np.mean(list(map(encoder.flops, encoded))),
        "predict_flops": np.mean(list(map(encoder.flops, test_encoded))),
        "device_gb": torch.cuda.max_memory_allocated() / 1e9 if DEVICE == "cuda" else 0,
        "about": f"torch {torch.__version__}, {'bfloat16' if in_bfloat16 else 'float32'}, {DEVICE}",
    }


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
