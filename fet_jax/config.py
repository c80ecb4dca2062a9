"""Every setting and its default. A `None` default is worked out from the encoder or the data."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, NoReturn

import pydantic
import yaml
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fet_jax import files
from fet_jax.errors import UserError

Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Settings(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class EncoderConfig(_Settings, frozen=True):
    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    dropout: Rate | None = None
    # Transformers
    layout: Literal["shared", "pair"] = "shared"
    max_length: Annotated[int, Field(ge=16)] | None = None
    mention_layers: PositiveInt | None = None
    attention_dropout: Rate = 0.0
    train_embeddings: bool = False
    random_weights: bool = False
    type_names: bool = True
    cases: bool = True
    # NFETC
    vectors: str | None = None
    max_words: PositiveInt = 200_000
    word_size: PositiveInt = 100
    lstm_size: PositiveInt = 180
    position_size: PositiveInt = 20
    hidden_sizes: tuple[PositiveInt, ...] = (180,)
    lstm_output_dropout: Rate = 0.0

    @property
    def is_nfetc(self) -> bool:
        return self.name == "nfetc"

    @property
    def is_built_in(self) -> bool:
        return self.name in ("nfetc", "tiny")


class LossConfig(_Settings, frozen=True):
    over: Literal["sum", "max"] = "sum"
    alpha: Share = 0.0
    clean_only: Share = 1 / 3
    self_paced: bool = False
    hide_names: Rate | None = None


class VatConfig(_Settings, frozen=True):
    weight: NonNegativeFloat = 1.0
    epsilon: NonNegativeFloat = 0.02
    num_iters: PositiveInt = 1
    beta: float = 1.0
    eta: float = 4.0
    start: Share = 2 / 3
    select: Literal["self_paced", "clean", "all"] = "self_paced"
    perturb: Literal["features", "words"] = "features"


class AtConfig(_Settings, frozen=True):
    weight: NonNegativeFloat = 0.0
    epsilon: NonNegativeFloat = 0.05


class ClscConfig(_Settings, frozen=True):
    weight: NonNegativeFloat = 0.0
    steps: PositiveInt = 8


class DetectConfig(_Settings, frozen=True):
    weight: NonNegativeFloat = 1.0
    missed: Rate | None = None


class TrainConfig(_Settings, frozen=True):
    epochs: PositiveInt | None = None
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    warmup: Share = 0.1
    weight_decay: NonNegativeFloat = 0.01
    clip_norm: PositiveFloat = 1.0
    trusted_share: Rate = 0.25
    select_by: Literal["strict", "macro_f1", "micro_f1"] = "strict"
    decoding: Literal["fitted", "argmax"] = "fitted"
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    accumulate: PositiveInt = 1
    remat: bool = False
    checkpoint_every: PositiveInt | None = None


class Config(_Settings, frozen=True):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    encoder: EncoderConfig = EncoderConfig()
    loss: LossConfig = LossConfig()
    vat: VatConfig = VatConfig()
    at: AtConfig = AtConfig()
    clsc: ClscConfig = ClscConfig()
    detect: DetectConfig = DetectConfig()
    train: TrainConfig = TrainConfig()

    def flat(self) -> dict[str, Any]:
        """The settings by their dotted names."""
        return dict(flatten(self.model_dump(mode="json")))

    def updated(self, settings: Mapping[str, Any]) -> "Config":
        """A copy with these settings, nested or dotted, in place of its own."""
        known = self.flat()
        nested = self.model_dump()
        for key, value in flatten(settings):
            if value is None and key not in known and key in nested:
                continue  # a section with all its lines commented out
            if key not in known:
                raise UserError(f"unknown setting {key!r}; did you mean {_nearest(key, known)!r}?")
            section, _, name = key.rpartition(".")
            (nested[section] if section else nested)[name] = value
        try:
            return Config.model_validate(nested)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise UserError(f"{'.'.join(map(str, first['loc'][:2]))}={first['input']!r}: {first['msg']}") from None


def load_config(path: files.PathLike | None = None, overrides: Iterable[str] = ()) -> Config:
    """The defaults, then a YAML file, then `key=value` overrides."""
    config = Config()
    if path is not None:
        settings = read_yaml(path)
        try:
            config = config.updated(settings)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
    return config.updated(parse_overrides(overrides))


def read_yaml(path: files.PathLike) -> dict[str, Any]:
    settings = _parse_yaml(files.resolve(path).read_bytes(), path) or {}
    if not isinstance(settings, dict):
        raise UserError(f"{path}: expected a mapping of settings")
    return settings


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    settings = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UserError(f"expected key=value, got {override!r}")
        # Only lists and null need YAML. Pydantic converts the rest, so a path stays a path whatever it holds.
        settings[key] = _parse_yaml(text, key) if text.startswith("[") or text == "null" else text
    return settings


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _nearest(key: str, known: Iterable[str]) -> str:
    same_name = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    return difflib.get_close_matches(key, same_name or list(known), n=1, cutoff=0)[0]


_MOST_VALUES, _DEEPEST = 10_000, 32
_QUOTING = "write a Windows path in single quotes, since a backslash in double quotes is an escape"


def _parse_yaml(text: str | bytes, origin: object) -> Any:
    try:
        loader = yaml.SafeLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check_yaml(root, (), set())
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = (
            _QUOTING if "escape" in str(error.problem) else ", ".join(filter(None, [error.context, error.problem]))
        )
        raise UserError(f"{origin}{line}: not valid YAML: {problem}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"{origin}: not UTF-8 text: {error.reason} at position {error.position}") from None
    except RecursionError:
        raise UserError(f"{origin}: not valid YAML: it is nested too deeply") from None
    except (ValueError, LookupError, AttributeError) as error:  # how PyYAML fails on a value such as `!!int x`
        raise UserError(f"{origin}: not valid YAML: a value does not fit its type ({error})") from None


def _check_yaml(node: yaml.Node, name: tuple[str, ...], seen: set[tuple[str, ...]]) -> None:
    """Refuses what PyYAML would misread in silence, and aliases that expand without bound."""

    def refuse(problem: str, place: yaml.Node = node) -> NoReturn:
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)

    seen.add(name)
    if len(seen) > _MOST_VALUES or len(name) > _DEEPEST:
        refuse(f"it has over {_MOST_VALUES:,} values or {_DEEPEST} levels, once aliases are expanded")
    if isinstance(node, yaml.ScalarNode):
        if node.style == '"' and not node.value.isprintable():
            refuse(_QUOTING)
        # To YAML 1.1, 010 is 8 and 1:30 is 90. As text they get the reading that an override gets.
        if re.fullmatch(r"[-+]?0[\d_]+|[-+]?\d+[:-][\d:.-]+", node.value):
            node.tag = "tag:yaml.org,2002:str"
    elif isinstance(node, yaml.SequenceNode):
        for place, item in enumerate(node.value):
            _check_yaml(item, (*name, f"[{place}]"), seen)
    else:
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                refuse("a key must be a name", key)
            if (inner := (*name, *key.value.split("."))) in seen:
                refuse(f"{'.'.join(inner)!r} is given twice", key)
            _check_yaml(value, inner, seen)
