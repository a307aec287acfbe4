"""Headless browsers that fetch nothing of their own accord."""

import os

from selenium import webdriver

from tests.integration.support import tool

_FIREFOX_OFF = [
    "app.normandy.enabled",
    "browser.safebrowsing.malware.enabled",
    "browser.safebrowsing.phishing.enabled",
    "browser.search.update",
    "datareporting.policy.dataSubmissionEnabled",
    "extensions.update.enabled",
    "general.smoothScroll",
    "media.gmp-manager.updateEnabled",
    "network.captive-portal-service.enabled",
    "network.connectivity-service.enabled",
    "network.prefetch-next",
]


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", "window-size=1200,900", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    return webdriver.Chrome(options, webdriver.ChromeService(tool("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = tool("firefox")
    for flag in ("--headless", "--width=1200", "--height=900"):
        options.add_argument(flag)
    for name in _FIREFOX_OFF:
        options.set_preference(name, False)
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(tool("geckodriver")))
