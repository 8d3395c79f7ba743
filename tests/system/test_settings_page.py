"""docs/reference/settings.md matches the samples in conf/."""

import re
import runpy

from command_line import ROOT

PAGE = (ROOT / "docs/reference/settings.md").read_text()


def test_the_page_is_up_to_date():
    generate_page = runpy.run_path(str(ROOT / "conf/packaging/settings_page.py"))["generate_page"]
    assert PAGE == generate_page(), "run python3 conf/packaging/settings_page.py"


def test_every_setting_is_listed_under_its_section():
    sections = re.findall(r"(?ms)^## (\S+) `\[(\w+)(.*?)(?=^## |\Z)", PAGE)
    documented = {
        (file_name, kind, name)
        for file_name, kind, table in sections
        for cell in re.findall(r"(?m)^\| (`.*?) \|", table)
        for name in re.findall(r"`(.*?)`", cell)
    }
    expected = {
        (sample.name, kind, name)
        for sample in (ROOT / "conf").glob("*.conf")
        for kind, body in re.findall(r"(?ms)^\[(\w+)(.*?)(?=^\[|\Z)", sample.read_text())
        for name in re.findall(r"(?m)^#?([a-z][\w-]*) =", body)
    }
    assert expected and documented == expected
