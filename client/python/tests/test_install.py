"""The package as a user gets it, outside the checkout."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

AGENT = """
import remit
from remit.testing import DevServer

with DevServer() as dev:
    params = {"invoice": "1", "from": "ops", "to": "acme", "cents": 4200}
    intent = dev.client("payer").execute("payment.send", params, key="1", purpose="invoices")
    print(intent.state, remit.__file__)
"""

MISTAKES = """
import remit

async def main(client: remit.AsyncClient) -> None:
    await client.execute("payment.send", {})
    amount: str = (await client.get("in_1")).amount
"""


def run(*command, cwd, check=True):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout


def from_file(folder):
    # This builds the wheel from the source archive, and so shows that both are whole.
    run(sys.executable, "-m", "build", "--outdir", folder, PACKAGE, cwd=folder)
    [wheel] = folder.glob("*.whl")
    return wheel


def from_git(folder):
    clone = folder / "clone"
    shutil.copytree(PACKAGE, clone / "client/python", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "The package"]):
        run(*git, *arguments, cwd=clone)
    return f"remit-client @ git+file://localhost{clone}#subdirectory=client/python"


def install(source, folder):
    folder.mkdir()
    python = folder / "env/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", folder / "env", cwd=folder)
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", source(folder), cwd=folder)
    assert run(python, "-c", AGENT, cwd=folder).startswith(f"SUCCEEDED {folder}/env/")
    found = run(sys.executable, "-m", "mypy", "--python-executable", python, "-c", MISTAKES, cwd=folder, check=False)
    assert 'Missing named argument "key"' in found
    assert 'expression has type "int | None"' in found


def test_it_installs_pays_and_has_types(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # Each spends much of its time waiting, so they run side by side.
    with ThreadPoolExecutor() as pool:
        installs = [pool.submit(install, source, tmp_path / source.__name__) for source in (from_file, from_git)]
    for each in installs:
        each.result()
