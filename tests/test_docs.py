"""The manual's `sh` and `python` blocks run, and its tables and links match the project."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from hetprof.cli import app
from hetprof.datasets import planted
from tests.own_model import SOURCE
from tests.samples import BUILT_IN, planted_data, write_tables

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [page for page in PAGES if page.name not in ("production.md", "databases.md")]  # those need servers


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [code.replace("\\\n", " ") for tag, code in fenced if tag == language]


@pytest.fixture
def files(cli, tmp_path):
    """The files that the manual speaks of."""
    tables = planted(users=120)
    write_tables(tables, tmp_path)
    tables["users"].assign(household=tables["users"].index // 2).to_csv("accounts.csv", index=False)
    for name, table in planted(users=20, seed=1).items():
        table.replace({"user_id": {"^u": "new"}}, regex=True).to_csv(f"new-{name}.csv", index=False)
    flat = tables["events"].merge(tables["users"]).merge(tables["items"])
    flat.rename(columns={"user_id": "customer", "group": "gender"}).to_csv("sales.csv", index=False)
    (tmp_path / "my_models.py").write_text(SOURCE)
    planted_data("items", users=120).save("hetprof-data")
    return cli


@pytest.mark.parametrize("page", [page for page in EXAMPLES if blocks(page, "sh")], ids=lambda page: page.name)
def test_commands_run(page, files):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "torchrun":
            subprocess.run([sys.executable, "-m", "torch.distributed.run", *arguments], check=True)
        else:
            assert program == "hetprof"
            files(*arguments)


@pytest.mark.parametrize("page", [page for page in EXAMPLES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_runs(page, files):
    exec("".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_flag_that_is_shown_exists(page, cli):
    commands = {command.callback.__name__ for command in app.registered_commands}
    for command, rest in re.findall(r"hetprof (\w+)([^\n`]*)", "".join(blocks(page, ""))):
        if command in commands:
            assert set(re.findall(r"--[a-z-]+", rest)) <= set(re.findall(r"--[a-z-]+", cli(command, "--help").out))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            assert re.search(rf"^#+ {anchor.replace('-', '[ -]')}$", target.read_text(encoding="utf-8"), re.I | re.M)


def test_every_setting_and_model_is_documented():
    settings, models = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("command-line.md", "models.md"))
    for name, model in BUILT_IN.items():
        assert f"`{name}`" in models
        assert all(f"| `{key}` |" in settings for key in model.settings_type.model_fields)
