"""`onmt_translate` after a warm-up: `python -m speed.onmt_translating WARM_UP_SOURCE OPTIONS...`."""

import sys

from onmt.bin.translate import main

if __name__ == "__main__":
    program, warm_up_source, *options = sys.argv
    for source in (["-src", warm_up_source], []):  # Of two options of one name, the later counts.
        sys.argv = [program, *options, *source]
        main()
