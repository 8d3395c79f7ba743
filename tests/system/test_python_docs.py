"""The Python and R examples of the manual run, and print what the manual shows."""

import json
import os
import re

import pytest
from command_line import ROOT, run
from conda_python import require_conda_python
from daemons import BIN
from doc_examples import PAGES, list_blocks
from examples import shop
from python_package import SOURCE_ENVIRONMENT, run_checked

pytestmark = pytest.mark.heavy

MIGRATION_PAGE = ROOT / "docs/guide/mlxtend-and-arules.md"
OTHER_PYTHON_PAGES = [
    page for page in PAGES if page != MIGRATION_PAGE and "```pycon" in page.read_text()
]
# The script runs the doctest in its standard input, and prints the length of each argument's value.
DOCTEST_SCRIPT = """import doctest, sys
test = doctest.DocTestParser().get_doctest(sys.stdin.read(), {}, "manual", None, 0)
runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
outcome = runner.run(test, out=sys.stderr.write, clear_globs=False)
print([len(eval(expression, test.globs)) for expression in sys.argv[1:]])
sys.exit(outcome.failed > 0 or outcome.attempted == 0)"""


def join_blocks(page, language):
    blocks = [block for block in list_blocks(page) if block.language == language]
    return "\n".join(block.text for block in blocks if not block.is_skipped)


def run_page(page, directory, *expressions):
    """Runs the Python examples of `page`, and returns the length of each expression.

    The shell commands of `page` that start daemons or write files run first.
    """
    shop.main(directory)
    environment = os.environ | SOURCE_ENVIRONMENT | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    options = {"cwd": directory, "env": environment}
    python_command = [require_conda_python(), "-c", DOCTEST_SCRIPT, *expressions]
    try:
        commands = re.findall(r"(?m)^fedmine (?:up|.*--output) .*", join_blocks(page, "sh"))
        run_checked("bash", "-ec", "\n".join(commands), **options)
        return json.loads(run_checked(*python_command, input=join_blocks(page, "pycon"), **options))
    finally:
        for config_path in directory.glob("*/proxy/proxy.conf"):
            run("down", config_path.parents[1])


def list_call_pairs(peer_name):
    """Returns the calls of `peer_name`, and the equivalent calls of fedmine, from their table."""
    table = MIGRATION_PAGE.read_text().split(f"\n| {peer_name} | fedmine |\n")[1].split("\n\n")[0]
    rows = [re.fullmatch(r"\| `(.*)` \| `(.*)` \|", line) for line in table.splitlines()[1:]]
    return [row[1] for row in rows], [row[2] for row in rows]


@pytest.mark.parametrize("page", OTHER_PYTHON_PAGES, ids=lambda page: page.name)
def test_python_examples_print_the_documented_output(page, tmp_path):
    run_page(page, tmp_path)


def test_peer_calls_return_as_many_rows_as_ours(tmp_path):
    mlxtend_calls, mlxtend_equivalents = list_call_pairs("mlxtend")
    arules_calls, arules_equivalents = list_call_pairs("arules")
    python_calls = mlxtend_calls + mlxtend_equivalents + arules_equivalents
    row_counts = dict(zip(python_calls, run_page(MIGRATION_PAGE, tmp_path, *python_calls)))
    r_script = join_blocks(MIGRATION_PAGE, "r") + (
        f"values <- list({', '.join(arules_calls)})\n"
        'cat("\\n", sapply(values, function(x) if (is.data.frame(x)) nrow(x) else length(x)))\n'
    )
    (tmp_path / "examples.R").write_text(r_script)
    r_output = run_checked(require_conda_python().with_name("Rscript"), "examples.R", cwd=tmp_path)
    row_counts |= zip(arules_calls, map(int, r_output.splitlines()[-1].split()), strict=True)
    assert min(row_counts.values()) > 0
    assert [row_counts[call] for call in mlxtend_equivalents + arules_equivalents] == [
        row_counts[call] for call in mlxtend_calls + arules_calls
    ]
