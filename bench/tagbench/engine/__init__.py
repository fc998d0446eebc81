"""OpenNMT-py models: building, training, decoding and exporting them. No other package imports torch.

`architecture.py` defines the object that all of these work on, and `loading.py` makes one. `training_loop.py`,
`search.py`, `attention.py` and `export.py` are what other packages call. Importing this package sets up the
environment for torch, and does not import it.
"""

import os
import warnings

# torch reads these once, so they are set before it loads. oneDNN keeps 0.7 MB for every matrix shape it
# has met, in two caches of 1,024, and sentence lengths make ever new shapes. Huge pages make the large
# gradients, which are allocated afresh at every step, cheap to fault in.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "192")
os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# After each parallel step, OpenMP's threads spin for milliseconds before they sleep. Beside other work they spin
# on the core that the thread they wait for needs, and a job takes many times its CPU time. A thousand spins still
# cover the gaps within a training step. A user who has set any of these has chosen how threads wait.
if not any(name in os.environ for name in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME")):
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    os.environ["GOMP_SPINCOUNT"] = "1000"
# The threads of NumPy's and SciPy's OpenBLAS spin likewise, for two to this power of cycles.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")  # Triton warns unless this is chosen.

warnings.filterwarnings("ignore", category=FutureWarning, module=r"onmt\.")
warnings.filterwarnings("ignore", "The value of the smallest subnormal")  # NumPy notices that they are flushed.
warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
warnings.filterwarnings("ignore", "dropout option adds dropout after all but last")
