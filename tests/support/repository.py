def skill_md(name, description=None, body="Do the work.\n", more=""):
    description = description or f"Plan and check the {name} schedule of a harbour."
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}"


def write_tree(root, files):
    """Write {path from the root: text}. A SKILL.md whose text is None gets a valid one."""
    for name, text in files.items():
        file = root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = skill_md(file.parent.name) if text is None else text
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def listing(root):
    """Every path below the root, with the content of the files."""
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}
