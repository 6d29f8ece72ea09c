import ast
import subprocess
import sys
from pathlib import Path

import pytest

import hetprof
from hetprof.datasets import planted
from tests.samples import fitted

PACKAGE = Path(hetprof.__file__).parent
# Each part may import only those before it.
ORDER = """errors messages options assignments files threads batching pairs scratch graphbolt storage tables datasets
    graph migration samplers nn training labelled_graph prepared preparing models predictions recipe experiment
    assessing reliance origin run stored_run erasure fitting drift request evaluation shares insight fitted
    profiler comparison service spark cli __main__"""


def test_imports_point_one_way():
    order = ORDER.split()
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = order.index(file.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom | ast.Import):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for top, part, *_ in (f"{prefix}{alias.name}.cli".split(".") for alias in node.names):
                    if top == "hetprof":  # the package's own names are the last step before the command line
                        assert order.index(part if part in order else "cli") <= own, f"{file} imports {part}"


def test_help_and_prepare_do_not_wait_for_torch_and_importing_prints_nothing():
    script = (
        "import sys, hetprof.cli; assert not {'numpy', 'pandas'} & sys.modules.keys()\n"
        "hetprof.prepare; assert not {'torch', 'sklearn', 'gensim'} & sys.modules.keys()\n"
        "hetprof.Profiler"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(("model", "unneeded"), [("auto", "torch"), ("hgat", "sklearn")])
def test_predict_imports_only_what_its_model_needs(model, unneeded, tmp_path):
    fitted("items", model).save(tmp_path / "run")
    planted(users=1)["events"].to_csv(tmp_path / "events.csv", index=False)
    script = (
        "import sys, hetprof.cli; hetprof.cli.app(standalone_mode=False)\n"
        f"assert not {{'{unneeded}', 'gensim'}} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, "predict", "run", "--events=events.csv"], cwd=tmp_path, check=True)
    assert (tmp_path / "predictions.csv").exists()
