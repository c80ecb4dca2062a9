"""What each benchmark is made of, and its published counts."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Recipe:
    """`train`, `test` and `gold_dev` list the names that public releases give the file, best first."""

    train: tuple[str, ...]
    test: tuple[str, ...]
    gold_dev: tuple[str, ...] = ()
    dropped_test_types: tuple[str, ...] = ()
    published: dict[str, float] = field(default_factory=dict)


_ONTONOTES_TEST = ("test_clean.tsv", "g_test.json", "test.txt")
_ONTONOTES_DEV = ("g_dev.json", "dev.txt")
_ONTONOTES_TEST_COUNTS = {"test mentions": 8_963, "test % clean": 94.0}

# The counts are those of Table 1 in Shi et al. (2020), which does not include FIGER.
RECIPES = {
    "bbn": Recipe(
        train=("train_clean.tsv", "train.json"),
        test=("test_clean.tsv", "test.json"),
        dropped_test_types=("/FAC",),  # train calls it /FACILITY
        published={
            "types": 47,
            "depth": 2,
            "train mentions": 86_078,
            "train % clean": 75.92,
            "test mentions": 12_845,
            "test % clean": 100.0,
        },
    ),
    "ontonotes": Recipe(
        train=("train_clean.tsv", "g_train.json", "train.txt"),
        test=_ONTONOTES_TEST,
        gold_dev=_ONTONOTES_DEV,
        published={"types": 89, "depth": 3, "train mentions": 253_241, "train % clean": 73.13} | _ONTONOTES_TEST_COUNTS,
    ),
    "ontonotes-augmented": Recipe(
        train=("augmented_train.json",), test=_ONTONOTES_TEST, gold_dev=_ONTONOTES_DEV, published=_ONTONOTES_TEST_COUNTS
    ),
    # The denoised release's layout is not on record here, so its train file is named with --train.
    "ontonotes-denoised": Recipe(
        train=(), test=_ONTONOTES_TEST, gold_dev=_ONTONOTES_DEV, published=_ONTONOTES_TEST_COUNTS
    ),
    "figer": Recipe(
        train=("train.json", "train.txt"), test=("test.json", "test.txt"), published={"test mentions": 563}
    ),
}
