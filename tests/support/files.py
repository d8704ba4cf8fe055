from pathlib import Path
from textwrap import dedent


def write_files(root, files):
    """Write {path under skills/: text or bytes}. Text is dedented."""
    (root / "skills").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / "skills" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())


ROOT = Path(__file__).parents[2]
"""The checkout."""
