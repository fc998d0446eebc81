"""Commands that use a model: translate and export."""

import shlex
import sys
from argparse import Namespace

import tagbench
from tagbench.lines import CHUNK, File, as_bytes, read_lines


def translate(options: Namespace) -> None:
    translator = tagbench.Translator(options.directory, options.pair, options.variant, options.run)
    translator.check_domain(options.domain)
    print(f"Translating with {translator.run.name}", file=sys.stderr)
    piped = iter(lambda: sys.stdin.buffer.read(CHUNK), b"")
    lines = File(options.input).lines() if options.input else read_lines(piped, "standard input")
    output = as_bytes(translator.translate(lines, options.domain))
    if options.output:
        options.output.write_bytes(output)
    else:
        sys.stdout.buffer.write(output)


def export(options: Namespace) -> None:
    translator = tagbench.Translator(options.directory, options.pair, options.variant, options.run)
    configs = translator.export(options.out or options.directory / "export" / translator.run.name)
    print(f"Exported {translator.run.name} to {configs[0].parent}. To translate raw text of each domain:")
    for config in configs:
        print(
            f"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1 onmt_translate -config {shlex.quote(str(config))} -src IN -output OUT"
        )
