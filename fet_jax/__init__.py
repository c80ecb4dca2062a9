"""Fine-grained entity typing from noisy labels, in JAX."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fet_jax.typer import Typer

__all__ = ["Typer"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `fet_jax.vat` and `--help` stay light.
    if name == "Typer":
        from fet_jax.typer import Typer

        return Typer
    raise AttributeError(f"module 'fet_jax' has no attribute {name!r}")
