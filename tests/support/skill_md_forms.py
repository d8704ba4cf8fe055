"""SKILL.md files in the forms that people write, each with its warnings."""

NAME, ABOUT, BODY = "name: tides\n", "description: Read tide tables.\n", "Look up the harbour.\n"


def skill_md(front=NAME + ABOUT, body=BODY):
    return f"---\n{front}---\n{body}"


FORMS = {
    "plain": (skill_md(), []),
    "every key": (
        skill_md(NAME + ABOUT + "license: MIT\ncompatibility: any\nmetadata:\n  version: 1.10\n"),
        [],
    ),
    "flow style": (skill_md(NAME + ABOUT + 'metadata: {author: "Ana"}\n'), [(4, "yaml")]),
    "nested metadata": (
        skill_md(NAME + ABOUT + "metadata:\n  é: b\n  host:\n    os: mac\n"),
        [(6, "metadata")],
    ),
    "metadata as text": (skill_md(NAME + ABOUT + "metadata: none\n"), [(4, "metadata")]),
    "name differs from the folder": (skill_md(ABOUT + "name: Tide Tables\n"), [(3, "name")]),
    "extra keys": (
        skill_md(NAME + ABOUT + "triggers:\n  - tide\nmodel: big\nwhen_to_use: At sea.\n"),
        [(4, "key")],
    ),
    "folded description": (skill_md(NAME + "description: >\n  Read tide\n  tables.\n"), []),
    "literal description": (skill_md(NAME + "description: |-\n  Read tide tables.\n"), []),
    "tools with spaces": (skill_md(NAME + ABOUT + "allowed-tools: Read Bash(cut -d, -f1)\n"), []),
    "tools with commas": (skill_md(NAME + ABOUT + "allowed-tools: Read, Grep\n"), [(4, "allowed-tools")]),
    "tools as a list": (skill_md(NAME + ABOUT + "allowed-tools:\n  - Read\n"), [(4, "allowed-tools")]),
    "byte-order mark and CRLF": (b"\xef\xbb\xbf" + skill_md().replace("\n", "\r\n").encode(), []),
    "no name": (skill_md(ABOUT), [(1, "name")]),
    "rule inside a value": (skill_md(NAME + ABOUT + "license: a --- b\ncompatibility: |\n  ---\n"), []),
    "blank line first": ("\n" + skill_md(), [(1, "yaml")]),
    "key set twice": (skill_md(NAME + "description: Old.\n" + ABOUT), [(4, "yaml")]),
    "alias": (skill_md(NAME + "license: &a Read tide tables.\ndescription: *a\n"), [(4, "yaml")]),
    "one bad value": (skill_md(NAME + "license: [a] [b]\n" + ABOUT), [(3, "yaml")]),
    "python tag": (skill_md(NAME + ABOUT + "license: !!python/name:os.system ''\n"), [(4, "yaml")]),
}
