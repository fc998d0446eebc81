from pathlib import Path

import pytest

from tagbench import Study, UsageError, load_study

BASE = """\
pairs: [de-en]
domains:
  EMEA: corpora/EMEA.{pair}
slice: {train: 100}
"""
EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture
def load(tmp_path):
    def load(extra="", *overrides, base=BASE):
        (tmp_path / "s.yaml").write_bytes((base + extra).encode())
        return load_study(tmp_path / "s.yaml", overrides)

    return load


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.glob("*.yaml")), ids=lambda path: path.name)
def test_a_shipped_study_loads_and_survives_storage(path):
    study = load_study(path)
    stored = Study.model_validate_json(study.model_dump_json())
    assert stored.cells == study.cells
    assert stored.model_dump() == study.model_dump()


def test_the_reference_study_has_36_cells_and_ten_final_seeds():
    study = load_study(EXPERIMENTS / "opus.yaml")
    assert len(study.cells) == 36
    assert study.all_seeds == tuple(range(1, 11))


def test_values_mean_what_their_writer_meant(load):
    study = load(
        "grid: {optim: Adam, learning_rate: [1e-3, 1], decay_start: [off, 5]}\nseeds: 7\ntrain: {dropout: .2}",
        base=BASE.replace("[de-en]", "NO-en"),
    )
    assert (study.pairs, study.seeds, study.model.dropout) == (("no-en",), (7,), 0.2)
    assert study.cells[0].axes == {"optim": "adam", "learning_rate": 0.001, "decay_start": None}
    assert study.cells[-1].name == "optim=adam,learning_rate=1,decay_start=5"


def test_a_byte_order_mark_crlf_and_no_break_spaces_change_nothing(load):
    assert load(base="\ufeff" + BASE.replace("\n", "\r\n").replace(": ", ":\xa0")) == load()


def test_paths_start_from_the_study_file(load, tmp_path):
    assert load().domains["EMEA"].train == f"{tmp_path}/corpora/EMEA.{{pair}}"


@pytest.mark.parametrize(
    "written",
    [
        ("grid: {subwords: [bpe, Unigram], subwords.size: [8, 9], beam_size: 1}",),
        ("grid: {subwords: {method: [bpe, unigram], size: [8, 9]}, decode.beam_size: 1}",),
        (
            "grid: {subwords: {method: whole, size: 3}, beam_size: 1}",
            "grid.subwords.method=[bpe, unigram]",
            "grid.subwords.size=[8, 9]",
        ),
        ("grid: {subwords: [bpe, unigram]}", "grid.subwords.size=[8, 9]", "grid.beam_size=1"),
    ],
)
def test_an_axis_may_be_written_with_or_within_its_section(load, written):
    study = load(*written)
    assert (study.axes, len(study.setups)) == (("subwords", "subwords.size", "beam_size"), 4)
    assert (study.cells[-1].subwords.method, study.cells[-1].subwords.size, study.cells[-1].decode.beam_size) == (
        "unigram",
        9,
        1,
    )


def test_cells_that_differ_only_in_options_without_a_bearing_are_one(load):
    study = load("grid: {encoder_type: [brnn, transformer], rnn_type: [LSTM, GRU]}")
    assert [cell.name for cell in study.cells][1:] == ["encoder_type=brnn,rnn_type=GRU", "encoder_type=transformer"]
    assert {cell.train.optim for cell in study.cells} == {"adam"}


def test_setting_a_method_keeps_the_rest_of_its_section(load):
    assert (
        load("subwords: {size: 300}", "subwords=unigram").subwords
        == load("subwords: unigram", "subwords.size=300").subwords
    )
    with pytest.raises(UsageError, match=r"set grid\.subwords\.size instead"):
        load("grid: {subwords: {size: [8, 9]}}", "subwords.size=7")


def test_unset_options_are_written_and_named_as_the_manual_has_them(load):
    study = load("grid: {train_size: [1, all], warmup_steps: [auto, off]}")
    assert [cell.name for cell in study.cells[2:]] == [
        "train_size=all,warmup_steps=auto",
        "train_size=all,warmup_steps=0",
    ]


def test_a_list_of_grids_is_their_union(load):
    study = load("grid:\n- {optim: [sgd, adam]}\n- {optim: adam, learning_rate: [0.001, 0.01]}")
    assert [cell.name for cell in study.cells] == [
        "optim=sgd,learning_rate=1",
        "optim=adam,learning_rate=0.001",
        "optim=adam,learning_rate=0.01",
    ]


def test_decay_begins_after_its_epoch(load):
    train = load("train: {epochs: 6, decay_start: 2, decay_epochs: 2, learning_rate: 8}").train
    assert train.rates == (8, 8, 4, 4, 2, 2)


def test_unusual_but_sound_studies_are_accepted(load):
    study = load("model: {encoder_type: rnn}\ngrid: {hidden_size: 255}\nunseen: {चिकित्सा: {test: ~nobody-here/a}}")
    assert (study.cells[0].model.hidden_size, list(study.unseen)) == (255, ["चिकित्सा"])


@pytest.mark.parametrize(
    ("override", "place"),
    [
        ("domains.EMEA=here/a", lambda study: study.domains["EMEA"].train),
        ("domains={News: here/a}", lambda study: study.domains["News"].train),
        ("domains.EMEA.test=here/a", lambda study: study.domains["EMEA"].test),
        ("unseen.News={test: here/a}", lambda study: study.unseen["News"].test),
        ("stopwords=here/a", lambda study: study.stopwords),
    ],
)
def test_a_path_given_with_set_starts_from_the_current_folder(load, tmp_path, monkeypatch, override, place):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert place(load("", override)) == str(tmp_path / "elsewhere/here/a")


def test_set_leaves_the_files_own_paths_and_opus_as_they_are(load, tmp_path):
    domains = load("", "domains.ECB=opus:ECB/v1").domains
    assert (domains["EMEA"].train, domains["ECB"].train) == (str(tmp_path / "corpora/EMEA.{pair}"), "opus:ECB/v1")


def test_set_changes_a_setting(load):
    study = load("grid: {optim: [sgd, adam]}", "train.epochs=3", "seeds=[4, 5]", "grid.optim=adadelta")
    assert (study.train.epochs, study.seeds, len(study.cells)) == (3, (4, 5), 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sedes: [1]", "line 5: sedes: no such key: did you mean seeds?"),
        ("model: {hiden_size: 5}", "model.hiden_size: no such key: did you mean hidden_size?"),
        ("model: {copy_attn: true}", "model.copy_attn: it is an option of OpenNMT-py that tagbench lacks"),
        ("train: {adam_beta1: 0.8}", "adam_beta1: it is an option of OpenNMT-py that tagbench lacks"),
        ("grid: {train_steps: [5]}", "that tagbench lacks: the nearest is epochs"),
        ("train: {alpha: 2}", "alpha: no such key: put it under decode"),
        ("train: {decay_method: linear, decay_start: 3}", "train.decay_start: it is for decay_method: none"),
        ("train: {warmup_share: 0.2}", "train.warmup_share: it is for decay_method: linear"),
        ("train: {batch_type: tokens}", "a batch_size of 32 is about one sentence"),
        ("model: {share_decoder_embeddings: true, hidden_size: 8}", "needs word_vec_size (500) to equal hidden_size"),
        ("model: {rnn_size: 5}", "the nearest is hidden_size"),
        ("train: {decay_method: linear, decay_share: 1}", "add up to over 1"),
        ("margin: 0.3", "margin: it is for final_seeds: auto"),
        ("final_seeds: many", "final_seeds: it is a number of seeds, auto or off"),
        ("final_seeds: auto\nmax_seeds: 2", "max_seeds: it counts the 3 seeds too"),
        ("final_seeds: auto\nvariants: clean", "add clean and tagged"),
        ("epochs: 5", "epochs: no such key: put it under train"),
        ("grid: {learnig_rate: [1]}", "grid.learnig_rate: no such option: did you mean learning_rate?"),
        ("grid: {optim: [adma]}", "grid.optim: adma is not allowed: did you mean adam?"),
        ("variants: [clean, taged]", "did you mean tagged?"),
        ("grid: {learning_rate: [0,001]}", "0,001 reads as two numbers: write 0.001"),
        ("grid: {learning_rate: [0,1]}", "grid.learning_rate: 0 should be greater than 0"),
        ("grid: {learning_rate: [0.1, 1e-1]}", "0.1 is there twice"),
        ("seeds: [1]\nseeds: [2]", "line 6: seeds: the key is there twice"),
        ("grid: {decay_start: [off, 20]}", "grid.decay_start: epoch 20 is past the last epoch, 18"),
        ("grid: {learning_rate: {low: 0.1, high: 1}}", "a range needs search: tpe"),
        ("subwords: unigam", "unigam is not a subword method: did you mean unigram?"),
        ("grid: {subwords: [bpe, whole], subwords.sampling: 0.1}", "sampling is for bpe and unigram, not for whole"),
        ("tokenizer: regex", "regex needs tokenizer.pattern"),
        ("tokenizer: {method: regex, pattern: '(a'}", "tokenizer.pattern: it is not a regular expression"),
        ("tokenizer: {spacing: true}", "tokenizer.spacing: it is for the method kiwi"),
        ("grid: {tokenizer: [default, kiwi]}", "kiwi is for Korean, and no pair has ko"),
        ("grid: {tokenizer.pattern: [a, b]}", "it cannot be an axis"),
        ("grid: {subwords: bpe, subwords.method: whole}", "the axis is there twice"),
        ("search: tpe\ngrid: {subwords.size: {low: 10, high: 99}}", "compared and not tuned"),
        ("grid: {train_size: [5, 99999]}", "grid.train_size: 99,999 is more than slice.train"),
        ("backtranslation: nmt", "needs one with {train: ..., monolingual: ...}"),
        ("grid: {heads: [2, 4]}", "grid.heads: it has no bearing on any cell"),
        ("backtranslation: {ratio: 2}", "backtranslation.ratio: it is for the method nmt or own or usmt"),
        ("search: tpe\nmodel: {heads: 4}\ngrid: {hidden_size: {low: 8, high: 64}}", "heads must divide hidden_size"),
        ("grid: {optim: []}", "grid.optim: it has no values"),
        ("train: {learning_rate: nan}", "train.learning_rate: nan should be a finite number"),
        ("train: {epochs: many}", "train.epochs: many should be a valid integer"),
        ("model: {hidden_size: 7}", "hidden_size must be even"),
        ("model: {pre_word_vecs_enc: /etc/passwd}", "an option of OpenNMT-py that tagbench lacks"),
        ("decode: {max_length: 1,000}", "write numbers without one"),
        ("unseen:\n  A: {pair}/x.tsv", "put quotes around the path"),
        ("unseen: {A: {train: a, valid: }}", "unseen.A.valid: it is empty"),
        ("grid: {learning_rate: [inf]}", "should be a finite number"),
        ("grid: {hidden_size: [7]}", "hidden_size must be even"),
        ("final_seeds: 2", "final_seeds: it counts the 3 seeds too"),
        ("train:\n\tepochs: 2", "indent with spaces"),
        ("seeds: [1", "not valid YAML"),
        ("seeds: &loop [*loop]", "nests over"),
        (f"grid: {{layers: {list(range(1, 99))}, batch_size: {list(range(1, 99))}}}", "the limit is 20,000"),
        (f"search: tpe\ntrials: 1000\ngrid: {{layers: [1, 2], beam_size: {list(range(1, 12))}}}", "makes 22,132 runs"),
        (f"final_seeds: 1000\ngrid: {{beam_size: {list(range(1, 12))}}}", "makes 22,000 runs, and the limit is 20,000"),
    ],
)
def test_a_mistake_gets_its_key_and_cause(load, text, message):
    with pytest.raises(UsageError) as error:
        load(text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=2", "--set train.epoch=2: train.epoch: no such key: did you mean epochs?"),
        ("train.optim=sgd", "set grid.optim instead"),
        ("epochs", "write KEY=VALUE"),
        ("domains={all: x}", "stands for the pooled domains"),
        ("domains={../up: x}", "letters, digits"),
        ("pairs=german", "not source-target"),
        ("slice.train={ECB: 5}", "give a size for each of EMEA"),
    ],
)
def test_a_mistake_in_set_is_named(load, override, message):
    with pytest.raises(UsageError) as error:
        load("grid: {optim: [adam]}", override)
    assert message in str(error.value)
