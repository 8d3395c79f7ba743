"""The manual's pages, and the examples in their fenced blocks.

| The block                               | In the tests                                         |
|-----------------------------------------|------------------------------------------------------|
| `sh`                                    | Every command must succeed                           |
| `console`                               | The same for each `$ `, which prints what follows it |
| `console varies`                        | What is printed is not compared                      |
| `$ cat FILE`, or `lua` with `-- FILE`   | Writes that file                                     |
| `python` that calls `service`           | Runs against the page's proxy                        |
| Any whose first line starts `# Needs `  | Is not run; only fedmine's options are checked       |
"""

import dataclasses
import re
import shlex
import textwrap

from command_line import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"(?ms)^( *)```([^\n]*)\n(.*?)^\1```$")


@dataclasses.dataclass
class Block:
    where: str
    kind: list
    text: str

    @property
    def language(self):
        return self.kind[0] if self.kind else ""

    @property
    def is_skipped(self):
        return self.text.startswith("# Needs ")

    @property
    def commands(self):
        """Returns (command, expected_output) pairs. The output is None in an `sh` block."""
        text = re.sub(r"\\\n *", "", self.text)
        if self.language == "console":
            return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text)
        lines = re.findall(r"(?m)^(?!#)(?:[^'#\n]|'[^']*')+", text)
        return [(line, None) for line in lines] if self.language == "sh" else []


def list_blocks(page):
    text = page.read_text(encoding="utf-8")
    for match in FENCE.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        yield Block(f"{page.name}:{line}", match[2].split(), textwrap.dedent(match[3]))


def read_prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def list_invocations(command):
    """Yields the arguments of each fedmine invocation in `command`, without redirections."""
    for call in re.findall(r"(?:^|[|;(] *|sudo )(fedmine(?:[^'|;&<>()]|'[^']*')*)", command):
        yield shlex.split(call, comments=True)
