"""Beam-5 decoding by CTranslate2 in fp32: `python -m speed.ctranslate MODEL SOURCE MAX_LENGTH THREADS`."""

import json
import sys
import time
from functools import partial
from pathlib import Path

import ctranslate2

from speed.processes import WARM_UP_LINES
from tagbench.common.lines import as_lines

BATCH_SIZE = 64


def main(model: str, source: str, max_length: str, threads: str) -> object:
    """The translations, and the seconds that they took once the model was loaded and warmed up."""
    translator = ctranslate2.Translator(model, compute_type="float32", intra_threads=int(threads))
    translate = partial(translator.translate_batch, max_batch_size=BATCH_SIZE, beam_size=5, disable_unk=True)
    sentences = [line.split(" ") for line in as_lines(Path(source).read_bytes())]
    translate(sentences[:WARM_UP_LINES], max_decoding_length=int(max_length))
    began = time.perf_counter()
    results = translate(sentences, max_decoding_length=int(max_length))
    return {"seconds": time.perf_counter() - began, "lines": [" ".join(each.hypotheses[0]) for each in results]}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
