"""Planted bugs, and a scratch copy of the repository to build them in."""

import functools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# About half of what a default campaign makes on two cores. A count, so that a busy machine misses no bug.
CAMPAIGN_RUNS = 500_000


@dataclass(frozen=True)
class Mutant:
    """One patch in stress/mutants, with the lines at its head."""

    path: Path
    mistake: str
    clause: str
    needs_interleaving: bool
    # `native` for a bug in code that the simulator replaces: src/host/os.rs and src/stage/tokio.rs.
    host: str

    @property
    def name(self) -> str:
        return self.path.stem

    @staticmethod
    def read(path: Path) -> "Mutant":
        lines = path.read_text(encoding="utf-8-sig").splitlines()[:4]
        head = {key.strip().lower(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
        interleaving = head.get("interleaving", "").lower()
        if not head.get("mistake") or not head.get("clause") or interleaving not in ("yes", "no"):
            raise ValueError(f"{path} must begin with `Mistake:`, `Clause:` and `Interleaving: yes` or `no`")
        host = head.get("host", "sim").lower()
        if host not in ("sim", "native"):
            raise ValueError(f"{path}: `Host:` must be `sim` or `native`")
        return Mutant(path, head["mistake"], head["clause"], interleaving == "yes", host)

    def apply(self, tree: Path, *options: str) -> None:
        # The ceiling keeps git from taking a tree under target/ for a part of the checkout.
        apart = {**os.environ, "GIT_CEILING_DIRECTORIES": str(tree.parent)}
        if subprocess.run(["git", "apply", *options, self.path], cwd=tree, env=apart).returncode:
            raise ValueError(f"{self.path} does not apply")


def mutants(words: list[str]) -> list[Mutant]:
    """Those whose names hold one of `words`, or all if there are none."""
    paths = sorted((ROOT / "stress/mutants").glob("*.patch"))
    for word in words:
        if not any(word in path.stem for path in paths):
            raise ValueError(f"no planted bug has {word!r} in its name")
    return [Mutant.read(path) for path in paths if not words or any(word in path.stem for word in words)]


def executable(tree: Path, name: str, *cargo: str | Path) -> Path:
    """Runs `cargo CARGO`, and gives the last executable that it made."""
    command = ["cargo", *cargo, "-q", "--message-format=json-render-diagnostics"]
    built = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    if built.returncode:
        raise ValueError(f"{name} does not build:\n{built.stderr}")
    made = (json.loads(line).get("executable") for line in built.stdout.splitlines())
    return Path([path for path in made if path][-1])


def stress(joggle: Path, runs: int, out: str, host: str = "sim") -> list:
    """The command for a default campaign on a fresh seed and one worker, up to its first finding."""
    scenarios = default_scenarios(joggle)
    if host == "native":
        # A native run takes about 25 times as long, and the host has no drills.
        runs = max(runs // 25, 1)
        scenarios = ["--host=native", *(option for option in scenarios if option != "--scenario=drills")]
    return [joggle, "stress", "--json", "--fail-fast", "--jobs", "1", "--runs", str(runs), "--out", out, *scenarios]


@functools.cache
def default_scenarios(joggle: Path) -> list[str]:
    """The options that name them, and so give a default campaign's runs without its recorded failures."""
    listed = json.loads(subprocess.check_output([joggle, "list", "scenarios", "--json"]))
    return [f"--scenario={scenario['name']}" for scenario in listed["scenarios"] if scenario["default"]]


class Scratch:
    """A copy under target/ that outlasts the script, so that each build is incremental."""

    def __init__(self, name: str) -> None:
        self.home = ROOT / "target" / "scratch" / name
        self.tree = self.home / "tree"
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
        # Read once, so that every build has the same source whatever happens to the checkout.
        self.files = {self.tree / name: (ROOT / name).read_bytes() for name in names if (ROOT / name).is_file()}

    def restore(self) -> None:
        """Writes only what differs, since cargo goes by the times of files."""
        for path in self.tree.rglob("*"):
            if path.is_file() and path not in self.files:
                path.unlink()
        for path, content in self.files.items():
            if not path.exists() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

    def build(self, mutant: Mutant | None, *cargo: str, incremental: bool = True) -> Path:
        """The `executable` with the bug planted."""
        self.restore()
        if mutant:
            mutant.apply(self.tree)
        options = [f"--config=build.incremental={json.dumps(incremental)}", "--config=profile.dev.debug=false"]
        name = mutant.name if mutant else "the source"
        return executable(self.tree, name, *cargo, *options, "--target-dir", self.home / "target")
