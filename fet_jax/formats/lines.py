"""The numbered lines of a text file, plain or gzipped."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

from fet_jax import files
from fet_jax.errors import LineError, UserError

MAX_LINE = 10_000_000

_XML_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")

Line = tuple[int, str]


def read_lines(path: files.PathLike, encoding: str | None = None) -> Iterator[Line]:
    """Yields each line's number and its text without the line end. "-" is standard input."""
    number = 0
    source: Any = nullcontext(sys.stdin.buffer) if path == "-" else files.resolve(path).open("rb")
    with source as raw:
        stream = gzip.open(raw) if str(path).lower().endswith(".gz") else raw  # noqa: SIM115
        try:
            if declared := _XML_ENCODING.match(stream.peek(100) if hasattr(stream, "peek") else b""):
                encoding = encoding or declared[1].decode()
            # Bad bytes come through as surrogates, so that the error can name their line.
            text = io.TextIOWrapper(stream, encoding or "utf-8", errors="surrogateescape")
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
                line = line.removesuffix("\n")
                if len(line) > MAX_LINE:
                    raise LineError(path, number, f"the line is longer than the limit of {MAX_LINE:,} characters")
                if not line.isascii():
                    line.encode()
                    line = line.removeprefix("\ufeff")
                yield number, line
        except UnicodeError:
            problem = f"not {encoding or 'UTF-8'} text" + (
                "" if encoding else "; name its encoding, as in --encoding latin-1 or utf-16"
            )
            raise LineError(path, max(number, 1), problem) from None
        except LookupError:
            raise UserError(f"{path}: unknown encoding {encoding!r}") from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise LineError(path, number + 1, f"damaged gzip file: {error}") from None
