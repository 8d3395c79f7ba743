"""Converts the --help of a program and its commands to a man page or a bash completion script.

Usage: manuals.py man|bash PROGRAM

common/cli/help_text.h defines the help format.
"""

import dataclasses
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

Entry = tuple[str, str]
VERBATIM_SECTIONS = ("Usage", "Examples")


@dataclasses.dataclass
class Help:
    words: list[str]
    summary: str
    literal: dict[str, list[str]]
    lists: dict[str, list[Entry]]

    @property
    def commands(self) -> list[str]:
        groups = (entries for title, entries in self.lists.items() if title.startswith("Commands"))
        return [name for entries in groups for name, _ in entries]

    @property
    def options(self) -> list[str]:
        terms = (term for entries in self.lists.values() for term, _ in entries)
        return [term for term in terms if term.startswith("--")]


def get_output(*arguments: str | Path) -> str:
    return subprocess.check_output(arguments, encoding="utf-8")


def parse_entries(body: str) -> list[Entry]:
    parts = (entry.strip().partition("  ") for entry in re.split(r"\n(?=  \S)", body))
    return [(term.strip(), " ".join(text.split())) for term, _, text in parts]


def read_all(program: Path, arguments: list[str]) -> Iterator[Help]:
    summary, *paragraphs = get_output(program, *arguments, "--help").split("\n\n")
    page = Help(arguments, summary.rstrip("."), {}, {})
    for title, _, body in (paragraph.partition(":\n") for paragraph in paragraphs):
        if title in VERBATIM_SECTIONS:
            page.literal[title] = [line[2:] for line in body.splitlines()]
        elif body:
            page.lists[title] = parse_entries(body)
    yield page
    for command in page.commands:
        yield from read_all(program, [*arguments, command])


def escape_roff(text: str) -> str:
    escapes = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    return r"\&" + "".join(escapes.get(character, character) for character in text)


def format_verbatim(lines: list[str]) -> list[str]:
    return [".EX", *map(escape_roff, lines), ".EE"]


def format_tagged_list(entries: list[Entry]) -> list[str]:
    """Returns roff lines, in which a long list of choices may wrap after any "|"."""
    return [
        line
        for term, text in entries
        for line in (".TP", rf"\fB{escape_roff(term)}\fR".replace("|", r"|\:"), escape_roff(text))
    ]


def format_man_page(name: str, version: str, pages: list[Help]) -> Iterator[str]:
    main_page, *commands = pages
    yield from [".nr HY 0", f'.TH {name.upper()} 1 "" "{version}"', ".ad l", ".nh"]
    yield from [".SH NAME", rf"{name} \- {main_page.summary[0].lower()}{main_page.summary[1:]}"]
    yield from [".SH SYNOPSIS", *format_verbatim(main_page.literal["Usage"])]
    yield from [".SH EXAMPLES", *format_verbatim(main_page.literal["Examples"])]
    for title, entries in main_page.lists.items():
        yield from [f".SH {title.upper()}", *format_tagged_list(entries)]
    yield ".SH EACH COMMAND"
    first_occurrence: dict[Entry, str] = {}
    for page in commands:
        title = " ".join([name, *page.words])
        yield from [f".SS {escape_roff(title)}", escape_roff(page.summary + "."), ".PP"]
        yield from [*format_verbatim(page.literal["Usage"]), ".PP", "Examples:", ".RS"]
        yield from [*format_verbatim(page.literal["Examples"]), ".RE"]
        for heading, entries in page.lists.items():
            yield from [".PP", escape_roff(heading + ":"), ".RS"]
            repeated_terms: dict[str, list[str]] = {}
            for entry in entries:
                if first_occurrence.setdefault(entry, title) == title:
                    yield from format_tagged_list([entry])
                else:
                    repeated_terms.setdefault(first_occurrence[entry], []).append(
                        entry[0].split()[0]
                    )
            for first_title, terms in repeated_terms.items():
                yield from [".PP", escape_roff(f"As for {first_title}: {', '.join(terms)}.")]
            yield ".RE"
    other_programs = sorted({"fedmine", "fedmine-agent", "fedmine-proxy"} - {name})
    yield ".SH SEE ALSO\n" + ", ".join(
        rf"\fB{escape_roff(other)}\fR(1)" for other in other_programs
    )


def get_choices(term: str) -> str:
    argument = term.partition(" ")[2]
    return argument.replace("|", " ") if "|" in argument else ""


def format_bash_completion(name: str, pages: list[Help]) -> Iterator[str]:
    def format_array(variable: str, rows: dict[str, str]) -> str:
        cells = "".join(f"        ['{key}']='{arguments}'\n" for key, arguments in rows.items())
        return f"    local -A {variable}=(\n{cells}    )"

    paths = {" ".join([name, *page.words]): page for page in pages}
    function = "_" + name.replace("-", "_")
    yield f"{function}() {{"
    yield format_array("commands", {path: " ".join(page.commands) for path, page in paths.items()})
    names = {path: [term.split()[0] for term in page.options] for path, page in paths.items()}
    yield format_array(
        "options", {path: " ".join([*arguments, "--help"]) for path, arguments in names.items()}
    )
    value_options = (term for page in pages for term in page.options if " " in term)
    yield format_array("values", {term.split()[0]: get_choices(term) for term in value_options})
    yield f"""    local path={name} next=1 words=
    while ((next < COMP_CWORD)) && [[ " ${{commands[$path]}} " == *" ${{COMP_WORDS[next]}} "* ]]; do
        path+=" ${{COMP_WORDS[next++]}}"
    done
    if [[ $3 == --* && ${{values[$3]+valued}} ]]; then
        words=${{values[$3]}}
    elif [[ $2 == -* ]]; then
        words=${{options[$path]}}
    elif ((next == COMP_CWORD)); then
        words=${{commands[$path]}}
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F {function} {name}"""


def main(output_format: str, program: Path) -> None:
    pages = list(read_all(program, []))
    if output_format == "man":
        lines = format_man_page(program.name, get_output(program, "--version").strip(), pages)
    else:
        lines = format_bash_completion(program.name, pages)
    print(*lines, sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("man", "bash"):
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]).absolute())
