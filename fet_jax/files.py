"""Local and gs:// paths, and writes that happen whole or not at all."""

import gzip
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypedDict

import msgspec
from etils import epath

from fet_jax.errors import UserError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"
METRICS = "metrics.json"  # in every kind of run


class _Stamp(TypedDict):
    format: str
    version: int


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path)


def resolve(path: PathLike) -> epath.Path:
    """An absolute path. A URL must not pass through `abspath`, which would fold its two slashes."""
    if not is_remote(path):
        return epath.Path(os.path.abspath(os.path.expanduser(path)))
    if not os.fspath(path).startswith("gs://"):
        raise UserError(f"{path}: only local and gs:// paths are supported")
    import fsspec.config

    # Other hosts write to the bucket too, so a remembered listing would be wrong.
    fsspec.config.conf.setdefault("gcs", {}).setdefault("use_listings_cache", False)
    return epath.Path(path)


def sha256(path: epath.Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)  # type: ignore[arg-type]
    return digest.hexdigest()


@contextmanager
def replacing(path: epath.Path) -> Iterator[IO[bytes]]:
    """Yields a file that takes the place of `path`, at one stroke, if the block succeeds."""
    if is_remote(path):
        with tempfile.TemporaryFile() as staged:
            yield staged
            staged.seek(0)
            path.write_bytes(staged.read())
        return
    partial = Path(f"{path}{PARTIAL_SUFFIX}")
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def refuse_existing(path: PathLike) -> None:
    if resolve(path).exists():
        raise UserError(f"{path} already exists; choose another or remove it")


def refuse_occupied(folder: epath.Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists and is not empty; choose another or remove it")


@contextmanager
def new_file(path: PathLike) -> Iterator[IO[bytes]]:
    """Yields a file that appears at `path`, which must be free, if the block succeeds. A .gz name compresses it."""
    refuse_existing(path)
    target = resolve(path)
    with replacing(target) as file:
        if target.name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 3, file, mtime=0) as compressed:
                yield compressed  # type: ignore[misc]
        else:
            yield file


def write_bytes(path: epath.Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def write_json(path: epath.Path, value: Any) -> None:
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def read_json(path: epath.Path, shape: Any = dict) -> Any:
    """`shape` is a type, such as a TypedDict, that says what the file must hold."""
    try:
        value = json.loads(path.read_bytes())
        msgspec.convert(value, shape)
    except (ValueError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is damaged: {error}") from None
    return value


def read_manifest(path: epath.Path, kind: str, version: int, shape: Any) -> dict[str, Any]:
    """Reads the JSON file that describes a stored folder. A newer one may differ, so its version comes first."""
    stamp = read_json(path, _Stamp)
    if stamp["format"] != kind:
        raise UserError(f"{path} does not describe a {kind}")
    if stamp["version"] != version:
        raise UserError(
            f"{path} has format version {stamp['version']}, and this release reads {version}: upgrade fet-jax"
        )
    return read_json(path, shape)


@contextmanager
def new_folder(path: epath.Path, marker: str) -> Iterator[Path]:
    """Yields a scratch folder that becomes `path` if the block succeeds.

    A bucket cannot rename, so there the file named `marker`, which readers look for, goes up last.
    """
    refuse_occupied(path)
    if not is_remote(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", None if is_remote(path) else path.parent) as scratch:
        folder = Path(scratch, "new")
        folder.mkdir()
        yield folder
        if is_remote(path):
            for file in sorted(filter(Path.is_file, folder.rglob("*")), key=lambda file: file.name == marker):
                (path / file.relative_to(folder)).write_bytes(file.read_bytes())
        else:
            folder.replace(os.path.realpath(path))


@contextmanager
def local_copy(path: epath.Path) -> Iterator[str]:
    """A local file name, for libraries that cannot read from a bucket."""
    if not is_remote(path):
        yield os.fspath(path)
        return
    with tempfile.NamedTemporaryFile() as file:
        file.write(path.read_bytes())
        file.flush()
        yield file.name
