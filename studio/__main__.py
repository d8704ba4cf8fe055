"""The `studio` program: the command line, in an interpreter tuned for it. The library never does this."""

import gc
import os
import sys


def launch() -> None:
    # Imports and large workspaces make many objects and little garbage, and each full collection stops everything.
    gc.set_threshold(30_000, 20, 50)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The router's matrices are small; idle threads spin.
    os.environ.setdefault("TEXTUAL_FPS", "240")  # While text streams, a keystroke waits for the next frame.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Looking for them reads every package's metadata.
    sys.setswitchinterval(0.001)  # A keystroke waits this long, many times over, for a busy thread.
    from studio.cli import main

    try:
        main(prog_name="studio")
    finally:
        gc.freeze()  # Spares the collection at exit.


if __name__ == "__main__":
    launch()
