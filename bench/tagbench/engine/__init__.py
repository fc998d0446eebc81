"""OpenNMT-py models: building, training, decoding and exporting them."""

import os
import warnings

# torch reads these once, so they are set before it loads. oneDNN keeps 0.7 MB for every matrix shape it
# has met, in two caches of 1,024, and sentence lengths make ever new shapes. Huge pages make the large
# gradients, which are allocated afresh at every step, cheap to fault in.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

warnings.filterwarnings("ignore", category=FutureWarning, module=r"onmt\.")
warnings.filterwarnings("ignore", "The value of the smallest subnormal")  # NumPy notices that they are flushed.
warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
warnings.filterwarnings("ignore", "dropout option adds dropout after all but last")
