"""Commands that read and prepare corpora."""

import click

from fet_jax.cli import options


@click.command()
@click.argument("file")
@options.encoding
@options.as_json
def inspect(file: str, encoding: str | None, as_json: bool) -> None:
    """Show a corpus's counts, its types, and what is skipped."""
    from fet_jax.data.summary import summarise
    from fet_jax.formats import Corpus

    corpus = Corpus(file, encoding, warn=False)
    summary = summarise(corpus)
    if as_json:
        options.print_json(summary)
        return
    click.echo(
        "{format}: {sentences:,} sentences, {mentions:,} mentions ({unlabelled:,} unlabelled), "
        "{types:,} types, {clean_fraction:.1%} clean".format_map(summary)
    )
    for line in corpus.skipped.describe():
        click.echo(line)
    for path, count in summary["type_counts"].items():
        click.echo(f"{count:>10,}  {options.printable(path)}")


@click.command()
@click.option("--train", required=True, metavar="FILE")
@click.option("--dev", metavar="FILE")
@click.option("--test", metavar="FILE")
@click.option("--out", required=True, metavar="DATA", help="A new folder.")
@options.encoding
def prepare(out: str, encoding: str | None, **paths: str | None) -> None:
    """Write corpora as a sharded TFDS data set."""
    from fet_jax.data import shards
    from fet_jax.formats import Corpus

    manifest = shards.prepare({name: Corpus(path, encoding) for name, path in paths.items() if path}, out)
    for name, split in manifest["splits"].items():
        click.echo(f"{name}: {split['sentences']:,} sentences, {split['mentions']:,} mentions")
