"""Benchmarks the console's table with 100,000 rules, in headless Chromium without a GPU."""

import configparser
import statistics
import tempfile
import time
from pathlib import Path

from tests import public_data
from tests.bench.bench import Bench, DatasetSpec

DATASET_SPEC = DatasetSpec(50_000, items=1000, length=10, patterns=2000, skew=2, support=0.0002)
N_RULES = 100_000

# Each measurement includes script execution and layout. A frame at 60 Hz takes 16.7 ms.
ACTIONS = """
const [done] = arguments;
const find = (selector) => document.querySelector(selector);
const waitForFrame = () => new Promise(requestAnimationFrame);
async function timeAction(action) {
    await waitForFrame();
    const start = performance.now();
    await action();
    document.body.offsetHeight;
    return performance.now() - start;
}
async function timeEach(values, action) {
    const times = [];
    for (const value of values) times.push(await timeAction(() => action(value)));
    return times;
}
const [grid, search] = [find('.grid'), find('[type=search]')];
(async () => done([
    ['scroll-frame', await timeEach([...Array(120).keys()], (step) => {
        grid.scrollTop = (step * grid.scrollHeight) / 120;
        grid.dispatchEvent(new Event('scroll'));
    })],
    ['sort', await timeEach(['Lift', 'Count', 'Support', 'If', 'Then'],
                        (name) => find(`[title="Sort by ${name}"]`).click())],
    ['filter-keystroke', await timeEach(['1', '12', '12 l', '12 lift>2', '12 -3', ''], (text) => {
        search.value = text;
        search.dispatchEvent(new Event('input'));
    })],
    ['plot', await timeEach([1], async (index) => {
        find('.segments').children[index].click();
        while (!find('canvas')) await waitForFrame();
    })],
]))();
"""


def benchmark_console(bench: Bench) -> None:
    from tests.browser import Browser  # No other section needs Selenium.

    workload = bench.generate_workload("console", DATASET_SPEC)
    bench.report.print_header(f"The console with {N_RULES:,} rules", ["Median, ms", "Worst, ms"])
    with bench.start_daemons(public_data.split(workload.path, "dealt", 3)) as proxy_options:
        query = {"top": N_RULES, "min-count": workload.min_count}
        bench.run_cli(
            "rules", *proxy_options, *(f"--{name}={value}" for name, value in query.items())
        )
        config = configparser.ConfigParser(interpolation=None)
        config.read(proxy_options[1])
        with tempfile.TemporaryDirectory() as directory:
            page = Browser(Path(directory))
            try:
                page.open_url(config["proxy"]["url"])
                page.sign_in(config["proxy"]["user"], config["proxy"]["password"])
                start = time.monotonic()
                page.open_page("explore", dataset="bench", query="rules", **query)
                page.wait_for_text(f"{N_RULES:,} of {N_RULES:,}", ".tally")
                rows = [("fetch-cached-answer", [1000 * (time.monotonic() - start)])]
                rows += page.driver.execute_async_script(ACTIONS)
            finally:
                page.driver.quit()
    for name, times in rows:
        bench.report.print_row(name, [f"{statistics.median(times):.1f}", f"{max(times):.1f}"])
