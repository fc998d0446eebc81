"""Commands that use a trained model: translate, export and segment."""

import shlex
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import ValidationError

import tagbench
from tagbench.cli.display import live_progress
from tagbench.common.destinations import check_output, write_output, written_files
from tagbench.common.errors import CutTranslation, UsageError
from tagbench.common.lines import CHUNK, File, as_bytes, read_lines, tidy
from tagbench.store.layout import SEGMENTATION, Layout
from tagbench.store.protected_files import exported_from, refuse_file_of_study


def translate(options: Namespace) -> None:
    """`tagbench translate`: translate raw text, line for line."""
    translator = tagbench.Translator(options.directory, options.pair, options.variant, options.run)
    translator.check_domain(options.domain)
    _check_output(options, options.directory)
    if not options.input and sys.stdin.isatty():
        print("Type a sentence on each line, and end with Ctrl-D.", file=sys.stderr)
    lines = list(_read_input(options))
    translate_lines = translator.translate_paragraphs if options.split else translator.translate
    activity = f"Translating with {translator.run.name}"
    with live_progress() as progress, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CutTranslation)
        progress(activity, None)
        translations = translate_lines(lines, options.domain, lambda fraction: progress(activity, fraction))
    _write_output(options, translations)
    for warning in caught:
        print(f"tagbench: {warning.message}", file=sys.stderr)


def export(options: Namespace) -> None:
    """`tagbench export`: write a model for `onmt_translate`, and print the commands that use it."""
    if not options.out and options.directory.is_dir() and Layout(options.directory).is_read_only:
        raise UsageError(f"{options.directory} is read-only: export to another folder with --out")
    translator = tagbench.Translator(options.directory, options.pair, options.variant, options.run)
    default_folder = options.directory / "export" / translator.run.name
    configs = translator.export(options.out if options.out else default_folder)
    folder = configs[0].parent

    print(f"Exported {translator.run.name} to {folder}. To translate raw text of each domain:")
    if translator.exports_raw_text:
        source = "IN"
    else:
        source = "SEGMENTED"
        print(f"tagbench segment {shlex.quote(str(folder))} --input IN --output {source}")
    for config in configs:
        command = f"onmt_translate -config {shlex.quote(str(config))} -src {source} -output OUT"
        print(f"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1 {command}")


def segment(options: Namespace) -> None:
    """`tagbench segment`: cut raw text into the subwords of an exported model."""
    from tagbench.data.text.segmenter import Segmentation, Segmenter

    folder = options.folder
    path = folder / SEGMENTATION
    if not path.is_file():
        raise UsageError(f"{folder} has no {SEGMENTATION}: give the folder that `tagbench export` wrote")
    try:
        segmentation = Segmentation.model_validate_json(path.read_bytes())
        segmenter = Segmenter(segmentation.source)
    except ValidationError:
        raise UsageError(f"{path} is damaged: export the model again, to a new folder") from None
    _check_output(options, exported_from(folder), other_inputs=[path, *written_files(folder, "export")])
    subwords = (segmenter.split(tidy(line)) for line in _read_input(options))
    _write_output(options, map(" ".join, subwords))


def _check_output(options: Namespace, directory: Path | None, other_inputs: Iterable[Path] = ()) -> None:
    """Refuse an `--output` that would replace one of the command's inputs, or a file of the study in `directory`."""
    if not options.output:
        return
    text = options.input if options.input else Path("/dev/stdin")
    check_output(options.output, [text, *other_inputs])
    refuse_file_of_study(options.output, directory)


def _read_input(options: Namespace) -> Iterator[str]:
    """The lines of `--input`, or else of standard input."""
    if options.input:
        return File(options.input).lines()
    chunks = iter(lambda: sys.stdin.buffer.read(CHUNK), b"")
    return read_lines(chunks, "standard input")


def _write_output(options: Namespace, lines: Iterable[str]) -> None:
    """Write the lines to `--output`, or else to standard output."""
    if options.output:
        write_output(options.output, as_bytes(lines))
    else:
        sys.stdout.buffer.write(as_bytes(lines))
