"""Commands that use a model: translate, export and segment."""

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


def _check_output(options: Namespace, other_inputs: Iterable[Path]) -> None:
    if options.output:
        check_output(options.output, [options.input or Path("/dev/stdin"), *other_inputs])


def _read(options: Namespace) -> Iterator[str]:
    piped = iter(lambda: sys.stdin.buffer.read(CHUNK), b"")
    return File(options.input).lines() if options.input else read_lines(piped, "standard input")


def _write(options: Namespace, lines: Iterable[str]) -> None:
    if options.output:
        write_output(options.output, as_bytes(lines))
    else:
        sys.stdout.buffer.write(as_bytes(lines))


def translate(options: Namespace) -> None:
    translator = tagbench.Translator(options.directory, options.pair, options.variant, options.run)
    translator.check_domain(options.domain)
    _check_output(options, translator.study_files)
    if not options.input and sys.stdin.isatty():
        print("Type a sentence on each line, and end with Ctrl-D.", file=sys.stderr)
    lines, activity = list(_read(options)), f"Translating with {translator.run.name}"
    translate = translator.translate_paragraphs if options.split else translator.translate
    with live_progress() as progress, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CutTranslation)
        progress(activity, None)
        output = translate(lines, options.domain, lambda done: progress(activity, done))
    _write(options, output)
    for warning in caught:
        print(f"tagbench: {warning.message}", file=sys.stderr)


def export(options: Namespace) -> None:
    if not options.out and options.directory.is_dir() and Layout(options.directory).is_read_only:
        raise UsageError(f"{options.directory} is read-only: export to another folder with --out")
    translator = tagbench.Translator(options.directory, options.pair, options.variant, options.run)
    configs = translator.export(options.out or options.directory / "export" / translator.run.name)
    print(f"Exported {translator.run.name} to {configs[0].parent}. To translate raw text of each domain:")
    source = "IN" if translator.exports_raw_text else "SEGMENTED"
    if not translator.exports_raw_text:
        print(f"tagbench segment {shlex.quote(str(configs[0].parent))} --input IN --output {source}")
    for config in configs:
        command = f"onmt_translate -config {shlex.quote(str(config))} -src {source} -output OUT"
        print(f"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1 {command}")


def segment(options: Namespace) -> None:
    from tagbench.data.text.segmenter import Segmentation, Segmenter

    if not (path := options.folder / SEGMENTATION).is_file():
        raise UsageError(f"{options.folder} has no {SEGMENTATION}: give the folder that `tagbench export` wrote")
    try:
        segmenter = Segmenter(Segmentation.model_validate_json(path.read_bytes()).source)
    except ValidationError:
        raise UsageError(f"{path} is damaged: export the model again, to a new folder") from None
    _check_output(options, [path, *written_files(options.folder, "export")])
    _write(options, (" ".join(segmenter.split(tidy(line))) for line in _read(options)))
