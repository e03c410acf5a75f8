"""The page in Chromium. A second page holds it in a frame, clicks in it and reports what is visible."""

import json
import shutil
import subprocess
from itertools import product

import pytest
from bs4 import BeautifulSoup

from tests.channels.loopback import files_in, serving
from tests.page.records import release_of, write_page

pytestmark = pytest.mark.slow

CELLS = [*product(["cpu"], ["linux-64", "win-64"], ["3.9", "3.10", "3.11"])]
CELLS += product(["cu116"], ["linux-64"], ["3.9", "3.10"])
VISITOR = """<iframe src="{path}/" sandbox="{sandbox}" width="360" height="800"></iframe><output></output>
<script>
addEventListener("load", () => {{
  const page = frames[0].document;
  const visible = (selector) => [...page.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  const commands = {clicks}.map((option) => {{
    visible("input").find((each) => each.value === option).click();
    return visible("pre").map((each) => each.textContent);
  }});
  page.querySelectorAll("details").forEach((each) => each.open = true);
  const seen = {{ commands, buttons: visible("button").length, width: page.documentElement.scrollWidth }};
  document.querySelector("output").textContent = JSON.stringify(seen);
}});
</script>"""


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromium"):
        subprocess.run(["apt-get", "update", "-q"], check=True)
        subprocess.run(["apt-get", "install", "-qy", "--no-install-recommends", "chromium"], check=True)
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return ["chromium", "--headless", "--no-sandbox", "--disable-background-networking", only_loopback]


def visit(chromium, folder, clicks, *, scripts):
    """Return the site's URL, and what a visitor saw of a channel that does not know its own."""
    release = release_of("20260101", "1.0", CELLS, wheels=True, descriptions={"cpu": "long" * 40})
    write_page(folder / "it's $(here)", [release], url="file:///somewhere")
    sandbox = "allow-same-origin allow-scripts" if scripts else "allow-same-origin"
    (folder / "visitor.html").write_text(VISITOR.format(path="it's $(here)", sandbox=sandbox, clicks=clicks))
    with serving(files_in(folder)) as url:
        command = [*chromium, f"--user-data-dir={folder}/profile", "--dump-dom", f"{url}/visitor.html"]
        dump = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return url, json.loads(BeautifulSoup(dump, "html.parser").output.text)


def test_without_scripts_each_choice_shows_one_command_and_a_phone_needs_no_scrolling(chromium, tmp_path):
    _, seen = visit(chromium, tmp_path, ["pip", "win-64", "3.9", "cu116", "pixi"], scripts=False)
    [pip], [windows], [older], [cuda], [pixi] = seen["commands"]
    assert pip == "pip install --index-url CHANNEL_URL/wheels/cpu/ core"
    assert windows.endswith("python=3.11 cpuonly") and older.endswith("python=3.9 cpuonly")
    assert "/wheels/cu116/" in cuda and "add cuda 11.6 && pixi add core python=3.10" in pixi
    assert seen["buttons"] == 0 and seen["width"] <= 360


def test_the_script_fills_in_the_url_carries_choices_over_and_adds_a_copy_button(chromium, tmp_path):
    url, seen = visit(chromium, tmp_path, ["3.9", "cu116"], scripts=True)
    [command] = seen["commands"][-1]
    assert f" -c {url}/it%27s%20%24%28here%29 " in command and 'python=3.9 "cuda-version' in command
    assert seen["buttons"] == 1
