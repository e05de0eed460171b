import ast
import subprocess
import sys
from pathlib import Path

import pbfm

ORDER = (
    "robot",
    "motions",
    "terrains",
    "envs",
    "agents",
    "prompts",
    "evaluation",
    "training",
    "sim2real",
    "viewer",
    "cli",
)
ROOT = Path(pbfm.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_a_folder_imports_only_from_those_above_it():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(ORDER)
    for path in set(ROOT.rglob("*.py")) - set(ROOT.glob("__*.py")):
        folder = path.relative_to(ROOT).parts[0]
        below = ORDER[ORDER.index(folder) + 1 :] if folder in ORDER else ORDER
        wrong = [name for name in imported(path) if name.startswith(tuple(f"pbfm.{other}." for other in below))]
        assert not wrong, path


def test_help_loads_no_torch():
    code = """
import contextlib, sys
from pbfm.cli.main import COMMANDS, main
for command in ([], *([name] for name in COMMANDS)):
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
    assert not {"torch", "mujoco"} & sys.modules.keys(), command
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "--learner.batch" in result.stdout
