import os

import pytest
from hypothesis import settings

import tagbench
import tagbench.engine  # It sets torch's environment, so comes before any test imports torch.
import tagbench.tracking  # Likewise for MLflow.
from support import fingerprint, tagbench_command, write_study
from tagpool.devices import cores

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Results are bit for bit only on a CPU.


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGBENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A study of the demo corpus, run by the real command. One of its cells diverges."""
    folder = tmp_path_factory.mktemp("finished")
    study = write_study(
        folder,
        slice={"train": 800, "valid": 20, "test": 100},
        model={"layers": 1, "hidden_size": 64, "word_vec_size": 64, "dropout": 0.1},
        train={"epochs": 3, "optim": "adam", "param_init": 0.3},
        grid=[{"learning_rate": 0.01, "decay_start": ["off", 2]}, {"learning_rate": 50}],
        seeds=[1, 2, 3],
        precision="fp32",
    )
    done = tagbench_command("run", study, "--out", folder / "out", "--workers", 2)
    assert done.returncode == 0, done.stderr
    (folder / "printed").write_text(done.stdout)
    return tagbench.load_results(folder / "out")


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """A study of one run that lasts long enough to be disturbed, and what it gives if it is not."""
    folder = tmp_path_factory.mktemp("undisturbed")
    settings = {
        "slice": {"train": 400, "valid": 8, "test": 8},
        "train": {"epochs": 3, "optim": "adam", "batch_size": 8},
    }
    study = write_study(folder, **settings, variants="clean", precision="fp32")
    tagbench.run(tagbench.load_study(study), folder / "out", workers=max(2, cores()))  # A thread each.
    return study, fingerprint(folder / "out")
