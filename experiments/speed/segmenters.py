"""Learning a segmentation and cutting the text with it, beside each library used as its own manual does."""

import io
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from itertools import chain
from pathlib import Path

import pyonmttok
import regex
import sentencepiece
from kiwipiepy import Kiwi
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from speed.processes import CORES, table
from speed.setting import CORPORA
from tagbench.common.lines import File, tidy
from tagbench.data.preparing import without_collections
from tagbench.data.text import words
from tagbench.data.text.segmenter import Segmentation, Segmenter
from tagbench.data.text.words import WordModel
from tagbench.study.text_options import KOREAN_METHODS, WordMethod

SIZE, PATTERN = 8000, r"\p{L}+|\p{N}|\S"

Tool = Callable[[list[str]], object]


def _ours(tokenizer: WordMethod, method: str) -> Tool:
    def tool(lines: list[str]) -> object:
        words.tokenizer.cache_clear()
        model = WordModel(method=tokenizer, pattern=PATTERN)
        segmentation = Segmentation.learn([lines, []], [model, WordModel()], method, SIZE, joint=True)
        return [*map(Segmenter(segmentation.source).split, lines)]

    return tool


def _subword_nmt(lines: list[str]) -> object:
    tokenizer, codes = pyonmttok.Tokenizer("aggressive"), io.StringIO()
    lines = [" ".join(tokenizer(line)) for line in lines]
    with redirect_stderr(io.StringIO()):
        learn_bpe(lines, codes, SIZE)
    return [*map(BPE(codes).segment, lines)]


def _sentencepiece(kind: str) -> Tool:
    def tool(lines: list[str]) -> object:
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            vocab_size=SIZE,
            model_type=kind,
            num_threads=CORES,
            minloglevel=2,
        )
        return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(lines, out_type=str)

    return tool


def _wordpiece(lines: list[str]) -> object:
    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.WordPieceTrainer(vocab_size=SIZE, special_tokens=["[UNK]"], show_progress=False)
    tokenizer.train_from_iterator(lines, trainer)
    return [encoding.tokens for encoding in tokenizer.encode_batch(lines)]


def _counting(cut: Callable[[str], list[str]]) -> Tool:
    return lambda lines: Counter(chain.from_iterable([*map(cut, lines)]))


def _kiwi() -> Tool:
    kiwi = Kiwi(num_workers=CORES)
    return lambda lines: Counter(chain.from_iterable([[t.form for t in ts] for ts in kiwi.tokenize(lines)]))


def _soynlp() -> Tool:
    with warnings.catch_warnings(action="ignore"):
        from soynlp.tokenizer import LTokenizer
        from soynlp.word import WordExtractor

    def tool(lines: list[str]) -> object:
        extractor = WordExtractor(verbose_points=0)
        extractor.train(lines)
        scores = {word: forward for word, (forward, _) in extractor.all_cohesion_scores().items()}
        return _counting(LTokenizer(scores).tokenize)(lines)

    return tool


def _text(*patterns: str) -> list[str]:
    paths = sorted(path for pattern in patterns for path in CORPORA.glob(pattern))
    return [line for path in paths for line in map(tidy, File(path).lines()) if line]


def _seconds(tool: Tool, lines: list[str]) -> float:
    with without_collections():
        began = time.perf_counter()
        tool(lines)
        return time.perf_counter() - began


def run(folder: Path) -> Iterator[str]:
    european, korean = _text("de-en/*[^k].de-en.de", "??-en/*[^k].??-en.en"), _text("ko-en/*.ko")
    cases: list[tuple[WordMethod, str, str, Tool]] = [
        ("default", "bpe", "subword-nmt", _subword_nmt),
        ("default", "sentencepiece-bpe", "SentencePiece", _sentencepiece("bpe")),
        ("default", "unigram", "SentencePiece", _sentencepiece("unigram")),
        ("default", "wordpiece", "Tokenizers", _wordpiece),
        ("default", "whole", "OpenNMT's tokenizer", _counting(pyonmttok.Tokenizer("aggressive", joiner_annotate=True))),
        ("none", "whole", "OpenNMT's tokenizer", _counting(pyonmttok.Tokenizer("space"))),
        ("regex", "whole", "regex", _counting(regex.compile(PATTERN).findall)),
        ("kiwi", "whole", "Kiwi", _kiwi()),
        ("soynlp", "whole", "soynlp", _soynlp()),
    ]
    rows = []
    for tokenizer, method, library, tool in cases:
        lines = korean if tokenizer in KOREAN_METHODS else european
        if tokenizer == "kiwi":  # Neither side's loading of its model is counted.
            for each in (tool, _ours(tokenizer, method)):
                each(lines[:1])
        theirs, ours = (_seconds(each, lines) for each in (tool, _ours(tokenizer, method)))
        times = f"{theirs:.2f} s", f"{ours:.2f} s", f"**{theirs / ours:.1f}×**"
        rows.append((tokenizer, method, f"{len(lines):,}", library, *times))
    yield table(("Tokenizer", "Subwords", "Lines", "Library", "Its time", "Ours", "Ratio"), rows)
