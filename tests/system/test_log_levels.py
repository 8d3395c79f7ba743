"""The daemons' log format and the reloadable `log-level` setting."""

import os
import re
import signal

import pytest

from accounts import reload_config
from daemons import wait_until

LINE_PREFIX = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ (ERROR|WARNING|INFO) "


def test_lines_have_a_timestamp_a_level_and_fields(isolated_shop):
    isolated_shop.fedmine("itemsets", "--min-count=1")
    user = isolated_shop.credentials[0]
    for node in ("proxy", "north"):
        log = isolated_shop.log(node)
        assert all(re.match(LINE_PREFIX, line) for line in log.splitlines()), log
        assert re.search(rf" INFO \[job=(\S+)\] \[user={user}\] job \1: itemsets of shop", log), log


@pytest.mark.parametrize("node", ["proxy", "north"])
def test_log_level_is_validated_and_reloaded(isolated_shop, node):
    def count_lines(text):
        return isolated_shop.log(node).count(text)

    isolated_shop.edit(node, "server", {"log-level": "debug"})
    assert reload_config(isolated_shop, node).endswith(" INFO reloaded the configuration")
    isolated_shop.connect(node).close()
    wait_until(lambda: count_lines(" DEBUG accepted a connection from ") > 0)

    isolated_shop.edit(node, "server", {"log-level": "ver\x1bbose"})
    line = reload_config(isolated_shop, node)
    assert " ERROR " in line and 'expected error, warning, info or debug, not "ver bose"' in line

    isolated_shop.edit(node, "server", {"log-level": "error"})
    info_count = count_lines(" INFO ")
    os.kill(isolated_shop.pid(node), signal.SIGHUP)
    # Pending signals are delivered in numeric order, so the reload precedes the shutdown.
    isolated_shop.fedmine("down", isolated_shop.root)
    assert count_lines(" INFO ") == info_count
