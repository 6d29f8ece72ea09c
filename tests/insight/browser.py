"""Looking at a page in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

_MEASURE = """
const frame = document.querySelector("iframe");
frame.onload = () => {
  const page = frame.contentDocument;
  page.querySelectorAll("details").forEach(section => section.open = true);
  const isCut = element => element.clientWidth && element.scrollWidth > element.clientWidth + 1;
  const cut = [page.documentElement, ...page.querySelectorAll("main *:not(svg, svg *, .strips *)")]
    .filter(element => isCut(element) && !(MAY_SCROLL && element.matches(".scroll")));
  document.querySelector("pre").textContent = JSON.stringify(cut.map(element => element.outerHTML.slice(0, 120)));
};
"""


def chromium(folder, *arguments):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={folder / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=120, check=True)


def cut_off(source, width, folder, may_scroll=True):
    """The elements whose contents are wider than they are. The page is in a frame, since a window has a least width."""
    script = _MEASURE.replace("MAY_SCROLL", json.dumps(may_scroll))
    frame = f'<iframe scrolling="no" style="width:{width}px;border:0" srcdoc="{html.escape(source)}"></iframe>'
    (folder / "frame.html").write_text(f'<meta charset="utf-8"><pre></pre>{frame}<script>{script}</script>', "utf-8")
    shown = chromium(folder, "--dump-dom", (folder / "frame.html").as_uri()).stdout
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", shown)[1]))
