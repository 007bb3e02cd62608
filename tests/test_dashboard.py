"""The page at / in headless Chromium."""

import json
import shutil
from unittest import mock

import pytest
from fixtures import checkpoint
from selenium import webdriver
from selenium.webdriver.common.by import By
from serving import serving, wait_until

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver on PATH")

MODEL = "ernie4_5_moe"  # 8 experts in layers 1 and 2
MARKUP = '<img src=x onerror="window.injected=1"></script><i class=injected>&amp;</i>'
PROMPT = list(range(40))
# Expert 0 is on both ranks.
REPLICATED = {
    "format": "ballast-placement",
    "version": 1,
    "layers": dict.fromkeys("12", [[0, 1, 2, 3], [0, 4, 5, 6, 7]]),
}


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def open(self, server):
        self.driver.get("about:blank")
        self.errors()
        self.driver.get(server.url)
        self.wait_for("#status", "Serving")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """Of the visible matches. One script reads them, because a poll may replace them at any time."""
        return self.run(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter((match) => match.checkVisibility()).map((match) => match.innerText)",
            selector,
        )

    def wait_for(self, selector, text):
        wait_until(lambda: any(text in found for found in self.texts(selector)))

    def enter(self, selector, text):
        self.find(selector).send_keys(text + "\n")

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def fake(self, path, chunks, content_type="application/json", status=200):
        """From now on, the page's requests for `path` get these chunks of bytes."""
        self.run(
            """const [path, chunks, type, status] = arguments, realFetch = fetch;
            const body = () => new ReadableStream({start(stream) {
                for (const chunk of chunks) stream.enqueue(Uint8Array.from(chunk));
                stream.close();
            }});
            window.fetch = async (url, options) => url === path
                ? new Response(body(), {status, headers: {"Content-Type": type}})
                : realFetch(url, options);""",
            path,
            [list(chunk) for chunk in chunks],
            content_type,
            status,
        )

    def assert_nothing_injected(self):
        assert not self.run("return window.injected || document.querySelector('img, .injected')")
        assert self.errors() == []


@pytest.fixture(scope="module")
def page():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    # Chromium's sandbox does not start as root, which is how containers run the tests.
    for flag in ("headless", "no-sandbox", "no-proxy-server", "disable-gpu", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    options.add_argument("--window-size=1280,1000")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with (
        mock.patch.dict("os.environ", no_proxy="localhost"),
        webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver,
    ):
        yield Page(driver)


@pytest.fixture(scope="module")
def server():
    flags = ["--data-parallel-size", 2, "--eplb-config", '{"redundant_experts_num": 2}']
    with serving(checkpoint(MODEL), *flags, "--served-model-name", MARKUP, "--max-model-len", 128) as running:
        yield running


def test_shows_traffic_and_asks_nothing_of_other_origins(page, server):
    page.open(server)

    def figures_show_traffic():
        figures = page.texts("#generated b, #prompt b, #first-token, #between-tokens, .rate")
        return len(figures) == 6 and not {"0", "–"} & set(figures)

    wait_until(lambda: server.generate(PROMPT, 40) and figures_show_traffic())
    assert page.texts("#rank-list .name") == ["Rank 0", "Rank 1"]
    urls = page.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert all(url.startswith(f"{server.url}/") for url in urls)
    assert page.errors() == []


def test_the_map_tells_where_replicas_live_and_the_button_rebalances(page, server):
    server.call("/eplb/rebalance", {"placement": REPLICATED})
    page.open(server)
    page.wait_for("#experts-summary", "2 layers × 8 experts, 2 replicas")
    page.wait_for("#balancer-state", "pinned")
    heat = page.find("#heat")
    wait_until(lambda: heat.get_attribute("style"))
    corner = (50 - heat.size["width"] // 2, heat.size["height"] // 2 - 10)

    def readout_when_pointed_at():
        """Scrolling clears it, and the event of scrolling to the map can come after the pointer's."""
        webdriver.ActionChains(page.driver).move_to_element_with_offset(heat, *corner).perform()
        return page.texts("#readout b, #readout .chip")

    assert wait_until(readout_when_pointed_at) == ["Layer 2, expert 0", "0", "1"]

    rows = len(page.texts("#history tr"))
    page.find("#by-rank").click()
    page.find("#rebalance").click()
    wait_until(lambda: len(page.texts("#history tr")) > rows)
    assert not server.call("/eplb")["pinned"]
    assert page.errors() == []


def test_chats_with_the_model(page, server):
    page.open(server)
    page.enter("#chat-input", "hello")
    page.wait_for(".timing", "token")
    page.wait_for("#chat-send", "Send")  # Until the stream has ended, the next question would be ignored.
    assert page.texts(".assistant .error") == [""]
    page.enter("#chat-input", "#" * 130)
    page.wait_for(".assistant .error", "128")


def test_markup_in_names_and_output_stays_text(page, server):
    page.open(server)
    assert page.texts("#model") == [MARKUP]
    deltas = [{"reasoning_content": MARKUP}, {"content": MARKUP[:9]}, {"content": MARKUP[9:] + "世界"}]
    events = [{"choices": [{"delta": delta}]} for delta in deltas] + [{"error": {"message": MARKUP}}]
    stream = "".join(f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events).encode()
    # A byte at a time splits both events and characters.
    page.fake("v1/chat/completions", [bytes([byte]) for byte in stream], "text/event-stream")
    page.enter("#chat-input", MARKUP)
    page.wait_for(".assistant .error", MARKUP)
    assert page.texts(".user, .reasoning, .content") == [MARKUP, MARKUP, MARKUP + "世界"]
    page.assert_nothing_injected()


def test_names_a_lost_rank_and_an_absent_host(page, server):
    page.open(server)
    health = server.health() | {"status": "unavailable", "reason": MARKUP}
    health["ranks"][1] |= {"state": "lost", "host": MARKUP}
    health["absent_hosts"] = [{"host": MARKUP, "reason": "it has not answered yet"}]
    page.fake("health", [json.dumps(health).encode()], status=503)
    page.wait_for("#status", "Unavailable")
    assert page.texts(".down .rate") == ["lost"]
    assert page.texts("#trouble") == [f"{MARKUP}.\nHost {MARKUP} is absent: it has not answered yet."]
    page.assert_nothing_injected()


def test_rates_survive_restarts_and_gaps(page, server):
    page.open(server)
    rates = page.run(
        """const metrics = new Metrics();
        return [[0, 100], [1, 110], [2, 30], [40, 900], [41, 905]].map(([time, count]) => {
            metrics.add(`ballast_rank_expert_tokens_total{rank="1",host="a b"} ${count}\\n`, time);
            return `${metrics.rate("rank_expert_tokens_total/1")}`;
        });"""
    )
    assert rates == ["NaN", "10", "20", "NaN", "5"]


def test_fits_a_phone_in_both_colour_schemes(page, server):
    page.open(server)
    emulate = page.driver.execute_cdp_cmd
    phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": True}
    emulate("Emulation.setDeviceMetricsOverride", phone)
    try:
        wait_until(lambda: page.run("return document.documentElement.scrollWidth") == 360)
        backgrounds = set()
        for scheme in ("dark", "light"):
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            emulate("Emulation.setEmulatedMedia", {"features": features})
            backgrounds.add(page.find("body").value_of_css_property("background-color"))
        assert len(backgrounds) == 2
    finally:
        emulate("Emulation.clearDeviceMetricsOverride", {})


def test_asks_for_each_key(page):
    with serving(checkpoint(MODEL), "--api-key", "clé", "--admin-key", "admin") as server:
        page.open(server)
        page.wait_for("#key-label", "API key")
        page.enter("#key", "wrong")
        page.wait_for("#key-label", "refused")
        page.enter("#key", "clé")
        page.wait_for("#key-label", "admin key")
        assert page.texts("#model") != [""]
        page.enter("#key", "admin")
        page.wait_for("#experts-summary", "8 experts")
        assert page.texts("#key-form") == []
        assert page.run("return localStorage.length + sessionStorage.length + document.cookie.length") == 0


def test_says_that_the_admin_routes_are_closed(page):
    with serving(checkpoint(MODEL), "--api-key", "key") as server:
        page.open(server)
        page.enter("#key", "key")
        page.wait_for("#experts-note", "--admin-key")
        assert not page.find("#rebalance").is_enabled()


def test_a_model_without_experts_and_a_server_that_goes_away(page):
    with serving(checkpoint("llama")) as server:
        page.open(server)
        page.wait_for("#experts-note", "no experts")
        assert page.texts("#rank-list .name") == ["Rank 0"]
    page.wait_for("#status", "Offline")
