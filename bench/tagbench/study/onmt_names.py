"""The names of OpenNMT-py 3.5.1's options, so that one which tagbench lacks is not taken for a misspelling."""

from functools import cache
from importlib import resources

OLD_NAMES = {"rnn_size": "hidden_size", "enc_rnn_size": "enc_hid_size", "dec_rnn_size": "dec_hid_size"}  # Of version 2.
# What a study has in place of some of them.
COUNTERPARTS = {
    "data": "domains",
    "seed": "seeds",
    "train_steps": "epochs",
    "start_decay_steps": "decay_start",
    "decay_steps": "decay_epochs",
    "average_decay": "average_checkpoints",
    "enc_layers": "layers",
    "dec_layers": "layers",
    "enc_hid_size": "hidden_size",
    "dec_hid_size": "hidden_size",
    "src_word_vec_size": "word_vec_size",
    "tgt_word_vec_size": "word_vec_size",
    "decoder_type": "encoder_type",
    "share_vocab": "share_embeddings",
    "model_dtype": "precision",
    "src_seq_length": "slice.max_words",
    "tgt_seq_length": "slice.max_words",
    "src_vocab_size": "subwords.size",
    "tgt_vocab_size": "subwords.size",
}


@cache
def onmt_names() -> frozenset[str]:
    """The options of `onmt_train` and `onmt_translate`. They are listed in a file, since OpenNMT loads torch."""
    return frozenset(resources.files(__package__).joinpath("onmt_options.txt").read_text("utf-8").split())


def lacking_option(name: str) -> str | None:
    """The cause of the mistake, if a key that a study cannot have is an option of OpenNMT's."""
    if name in OLD_NAMES:
        return "it is an option of OpenNMT-py 2 that tagbench lacks: the nearest is hidden_size"
    if name not in onmt_names():
        return None
    cause = "it is an option of OpenNMT-py that tagbench lacks"
    return f"{cause}: the nearest is {COUNTERPARTS[name]}" if name in COUNTERPARTS else cause
