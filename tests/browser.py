"""Headless Chromium driver with console helpers for tests and benchmarks."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException, TimeoutException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --window-size=1400,1000"
)


class Browser:
    def __init__(self, directory: Path) -> None:
        options: Any = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.add_argument(f"--user-data-dir={directory / 'profile'}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.downloads = directory / "downloads"
        options.add_experimental_option(
            "prefs", {"download.default_directory": str(self.downloads)}
        )
        self.driver: Any = webdriver.Chrome(
            service=Service(shutil.which("chromedriver") or "chromedriver"), options=options
        )
        self.run = self.driver.execute_script

    def wait_until(self, condition: Callable[[], Any]) -> Any:
        wait = WebDriverWait(self.driver, 60, 0.03, [StaleElementReferenceException])
        try:
            return wait.until(lambda _: condition())
        except TimeoutException as error:
            raise AssertionError(f"{self.get_texts('body')} {self.get_console_errors()}") from error

    def find_element(self, selector: str) -> Any:
        return self.wait_until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector))

    def get_texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return list(self.run(script, selector))

    def wait_for_text(self, text: str, selector: str = "body") -> None:
        self.wait_until(lambda: any(text in entry for entry in self.get_texts(selector)))

    def click_button(self, label: str) -> None:
        """Clicks a button or link, in the open dialog if there is one."""
        script = """return [...(document.querySelector('dialog[open]') ?? document)
            .querySelectorAll('button, a, summary')].find(e => e.textContent === arguments[0])"""
        self.wait_until(lambda: (element := self.run(script, label)) and not element.click())

    def fill_form(self, **values: object) -> None:
        for name, value in values.items():
            field = self.find_element(f"[name={name.replace('_', '-')}]:not([type=hidden])")
            if field.tag_name != "select" and field.get_property("type") != "file":
                field.clear()
            field.send_keys(str(value))

    def get_rows(self) -> Any:
        """Returns the rendered rows of the virtualized table, each as a list of cell texts."""
        self.find_element(".grid .body .line")
        return self.run(
            """return [...document.querySelectorAll('.grid .body .line')]
                .map(line => [...line.children].map(cell => cell.title))"""
        )

    def open_page(self, page: str, **parameters: object) -> None:
        script = """const [hash, done] = arguments;
            addEventListener('hashchange', () => done(), {once: true});
            if (location.hash === hash) dispatchEvent(new Event('hashchange'));
            else location.hash = hash;"""
        self.driver.execute_async_script(script, f"#/{page}?{urlencode(parameters, doseq=True)}")

    def open_url(self, url: str) -> None:
        """Loads the console at `url` with no user signed in."""
        self.driver.get(url + "healthz")
        self.run("sessionStorage.clear()")
        self.driver.get(url)

    def sign_in(self, user: str, password: str) -> None:
        self.fill_form(user=user, password=password + "\n")
        self.find_element(".bar")

    def download_file(self, label: str, name: str) -> str:
        path = self.downloads / name
        path.unlink(missing_ok=True)
        self.click_button(label)
        self.wait_until(lambda: path.exists() and path.stat().st_size)
        return path.read_text(encoding="utf-8-sig")

    def get_console_errors(self) -> list[str]:
        """Returns script errors and CSP violations since the last call, excluding HTTP errors."""
        return [
            entry["message"]
            for entry in self.driver.get_log("browser")
            if entry["level"] == "SEVERE" and entry["source"] != "network"
        ]
