"""The products that we measure against, each installed in an environment of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

from studio.system.storage import cache_folder


def peer(name: str, *requirements: str) -> Path:
    """The `bin` folder of an environment that has the requirements. It is made on first use."""
    home = cache_folder() / "peers" / name
    stamp, wanted = home / "requirements.txt", "\n".join(requirements)
    if not stamp.is_file() or stamp.read_text() != wanted:
        print(f"Installing {name}…", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        python = home / "bin" / "python"
        with_uv = ["uv", "pip", "install", "--compile-bytecode", "--python", python]
        install = with_uv if shutil.which("uv") else [python, "-m", "pip", "install"]
        subprocess.run([*install, "--quiet", *requirements], check=True)
        stamp.write_text(wanted)
    return home / "bin"
