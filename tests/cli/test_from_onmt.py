"""`init --from-onmt`, and how a study names the options of OpenNMT that it lacks."""

import pytest
import yaml
from onmt import opts
from onmt.utils.optimizers import noam_decay
from onmt.utils.parse import ArgumentParser

import tagbench
from support import lines
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.cli.init.onmt_recipe import ONMT_DEFAULTS
from tagbench.cli.main import main
from tagbench.common.lines import as_bytes
from tagbench.study.onmt_names import COUNTERPARTS, onmt_names

TRANSFORMER = {
    **{"encoder_type": "transformer", "decoder_type": "transformer", "position_encoding": True},
    **{"enc_layers": 3, "dec_layers": 3, "hidden_size": 64, "word_vec_size": 64, "heads": 4, "dropout": [0.1]},
    **{"optim": "adam", "adam_beta2": 0.998, "learning_rate": 2, "decay_method": "noam", "warmup_steps": 100},
    **{"batch_type": "tokens", "batch_size": 512, "accum_count": [2], "normalization": "tokens", "world_size": 2},
    **{"param_init": 0, "param_init_glorot": True, "share_vocab": True, "share_embeddings": True, "train_steps": 70},
    **{"gpu_ranks": [0, 1], "save_model": "model", "report_every": 10},
}


@pytest.fixture
def start(tmp_path, capsys):
    """Runs the command on a config with two corpora of 300 pairs. Gives the study, and what was printed."""
    data = {}
    for name, files in {"Law": ("src-train.txt", "tgt/train.txt"), "Finance": ("f.de", "f.en")}.items():
        for file, side in zip(files, zip(*sentence_pairs(name, "qaa", 300), strict=True), strict=True):
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).write_bytes(as_bytes(side))
        data[name] = dict(zip(("path_src", "path_tgt"), files, strict=True))

    def start(options, *arguments, corpora=("Law", "Finance")):
        (tmp_path / "onmt.yaml").write_text(yaml.safe_dump({"data": {name: data[name] for name in corpora}} | options))
        out = tmp_path / "studies/study.yaml"
        failed = main(["init", "--from-onmt", str(tmp_path / "onmt.yaml"), "--out", str(out), *arguments])
        printed = capsys.readouterr()
        return None if failed else tagbench.load_study(out), " ".join((printed.out + printed.err).split())

    return start


def test_a_transformers_config_is_taken_over_whole(start):
    study, printed = start(TRANSFORMER, "--pair", "de-en")
    model, train = study.model.effective, study.train
    assert (model.layers, model.hidden_size, model.heads, model.transformer_ff) == (3, 64, 4, 2048)
    assert (train.batch_type, train.batch_size, train.accum_count, train.adam_beta2) == ("tokens", 512, 4, 0.998)
    assert train.learning_rate == pytest.approx(2 * noam_decay(100, 100, 64), rel=1e-3)
    assert (train.warmup_steps, train.label_smoothing, model.share_embeddings) == (100, 0, True)
    assert train.epochs * train.steps(400) == pytest.approx(70, abs=3)
    assert "lacks" not in printed


def test_what_a_config_leaves_out_is_opennmts_default_and_its_steps_become_epochs(start):
    study, _ = start({"rnn_size": 100, "train_steps": 70, "start_decay_steps": 35, "decay_steps": 14}, "--pair=de-en")
    assert (study.model.encoder_type, study.model.hidden_size, study.train.batch_size) == ("rnn", 100, 64)
    assert (study.train.epochs, study.train.decay_start, study.train.decay_epochs) == (10, 5, 2)


def test_the_corpora_are_read_under_whatever_names_they_have(start, tmp_path):
    study, _ = start({}, "--pair", "de-en")
    tagbench.prepare(study, tmp_path / "out")
    prepared = zip(*(lines(tmp_path / f"out/data/de-en/train.Law.{code}") for code in ("de", "en")), strict=True)
    assert set(study.domains) == {"Law", "Finance"} and set(prepared) < set(sentence_pairs("Law", "qaa", 300))
    with pytest.raises(tagbench.UsageError, match="source and the target of one pair"):
        tagbench.load_study(tmp_path / "studies/study.yaml", ["pairs=[de-en, en-de]"])


def test_the_pair_is_taken_from_the_files_only_if_they_end_in_their_languages(start):
    assert "--pair" in start({}, corpora=["Law"])[1]
    assert start({}, corpora=["Finance"])[0].pairs == ("de-en",)


def test_every_option_that_is_not_taken_over_is_named_in_the_study_and_on_the_screen(start, tmp_path):
    options = {"copy_attn": True, "bogus\nkey": 1, "dropout": [0.3, 0.1], "enc_layers": 4, "dec_layers": 2}
    _, printed = start(options, "--pair", "de-en")
    for text in (printed, (tmp_path / "studies/study.yaml").read_text()):
        assert all(name in text for name in ("copy_attn", "bogus key", "dropout stays", "one layers"))
        assert "did you mean" not in text


@pytest.mark.parametrize(
    ("options", "note"),
    [
        (TRANSFORMER | {"self_attn_type": "average"}, "as they are set: self_attn_type"),
        ({"encoder_type": "transformer", "hidden_size": 64}, "turn on: decoder_type, position_encoding"),
        (TRANSFORMER | {"word_vec_size": 32}, "embeddings as wide as its hidden_size"),
        (TRANSFORMER | {"warmup_steps": 8000}, "would end within its warm-up"),
        ({"param_init": 0, "layers": -1}, "param_init is 0.1 and not 0"),
        ({"src_seq_length": 200, "adam_beta1": 0.9}, "as they are set: src_seq_length (see slice.max_words)."),
    ],
)
def test_a_model_or_a_schedule_that_comes_out_differently_gets_a_note(start, options, note):
    assert note in start(options, "--pair", "de-en")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optim": "fusedadam"}, "optim: tagbench lacks fusedadam"),
        ({"encoder_type": "cnn"}, "encoder_type: tagbench lacks cnn"),
        ({"decay_method": "rsqrt"}, "decay_method: tagbench lacks rsqrt"),
        ({"train_steps": "many"}, "train_steps: many should be a valid number"),
        ({"data": {"a": {"path_src": "none", "path_tgt": "f.en"}}}, "data.a.path_src: none is neither here nor"),
        ({"training": {"optim": "adam"}}, "as Eole's configs"),
    ],
)
def test_a_config_that_cannot_be_taken_over_is_refused_with_its_cause(start, tmp_path, options, message):
    study, printed = start(options, "--pair", "de-en")
    assert message in printed and study is None and not (tmp_path / "studies/study.yaml").exists()


def test_the_listed_names_and_defaults_are_opennmts():
    defaults = {}
    for add_options in (opts.translate_opts, opts.train_opts):
        parser = ArgumentParser()
        add_options(parser)
        defaults |= {action.dest: action.default for action in parser._actions if action.dest != "help"}
    assert onmt_names() == defaults.keys() >= COUNTERPARTS.keys()
    assert {name: type(defaults[name])(text) for name, text in ONMT_DEFAULTS.items()}.items() <= defaults.items()


@pytest.mark.parametrize(("width", "kept"), [(64, "all"), (512, "chosen")])
def test_only_a_large_model_keeps_just_the_chosen_weights(start, width, kept):
    study, _ = start(TRANSFORMER | {"hidden_size": width, "word_vec_size": width}, "--pair", "de-en")
    assert study.keep_weights == kept
