"""Fails if a file name or identifier contains a word of denied_words.txt.

Usage: check_names.py FILE...

Comments and string literals are not checked, since they may contain public names.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

QUOTED_STRING = r"""(?P<quote>["'])(?:\\.|(?!(?P=quote))[^\\\n])*(?P=quote)"""
NON_CODE_PATTERNS = {
    (".c", ".h", ".js", ".ts"): rf"/\*.*?\*/|//[^\n]*|`[^`]*`|{QUOTED_STRING}",
    (".py",): rf'""".*?"""|#[^\n]*|{QUOTED_STRING}',
    (".lua",): rf"--[^\n]*|{QUOTED_STRING}",
}


def load_replacements() -> dict[str, str]:
    lines = Path(__file__).with_name("denied_words.txt").read_text().splitlines()
    pairs = (line.split(maxsplit=1) for line in lines if not line.startswith("#"))
    return {word + plural: replacement for word, replacement in pairs for plural in ("", "s")}


def iterate_words(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the line number and each lower-case word of the path (line 0) and the identifiers."""
    for suffixes, pattern in NON_CODE_PATTERNS.items():
        if path.suffix in suffixes:
            text = path.read_text()
            code = re.sub(pattern, lambda match: "\n" * match[0].count("\n"), text, flags=re.S)
            for line_number, line in enumerate([str(path), *code.splitlines()]):
                for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", line):
                    yield line_number, word.lower()


def main() -> int:
    replacements = load_replacements()
    violations = [
        f"{path}:{line_number}: '{word}' is not a standard term; use {replacements[word]}"
        for path in sys.argv[1:]
        for line_number, word in iterate_words(Path(path))
        if word in replacements
    ]
    sys.stderr.writelines(f"{violation}\n" for violation in violations)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
