"""Compiles all of cargo-mutants' mutants of the pool into one program, where a variable chooses.

Each mutated function becomes a `match` with one whole copy of its body for each mutant. A build for
each would take hours.
"""

import json
import os
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from scratch import ROOT, Scratch

VARIABLE = "JOGGLE_MUTANT"

# It is asked where the pool may not allocate, so it does not go through `std::env`.
SWITCH = f"""
#[inline(always)]
fn mutant() -> i32 {{
    static CHOSEN: std::sync::LazyLock<i32> =
        std::sync::LazyLock::new(|| unsafe {{ libc::atoi(libc::getenv(c"{VARIABLE}".as_ptr())) }});
    *CHOSEN
}}
"""


@dataclass(frozen=True)
class Generated:
    """A replacement of one span of one file. Spans are offsets into its text."""

    number: int
    name: str
    file: str
    span: range
    replacement: str
    body: range | None

    def edit(self, text: str, within: range) -> str:
        return text[within.start : self.span.start] + self.replacement + text[self.span.stop : within.stop]

    def apply(self, tree: Path) -> None:
        text = (tree / self.file).read_text(encoding="utf-8")
        (tree / self.file).write_text(self.edit(text, range(len(text))), encoding="utf-8")


def offsets(text: str, span: dict) -> range:
    lines = text.splitlines(keepends=True)
    return range(*(sum(map(len, lines[: span[end]["line"] - 1])) + span[end]["column"] - 1 for end in ("start", "end")))


def body_of(text: str, function: range) -> range | None:
    """With its braces. In formatted code the first brace to end a line is the body's."""
    head = re.compile(r"(const )?fn \w+.*?(\{)\}?$", re.M | re.S).search(text, function.start, function.stop)
    return None if head[1] else range(head.start(2), function.stop)


def generate(filters: list[str]) -> list[Generated]:
    """Numbers them from 1. One in a constant or a `const fn` has no `body` to be switched in."""
    command = ["cargo", "mutants", "--list", "--json", "--package", "joggle-pool", *filters]
    listed = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if listed.returncode:
        raise ValueError("`cargo mutants` failed; `cargo install --locked cargo-mutants` installs it")
    made = []
    for number, one in enumerate(json.loads(listed.stdout), 1):
        text = (ROOT / one["file"]).read_text(encoding="utf-8")
        body = one["function"] and body_of(text, offsets(text, one["function"]["span"]))
        made.append(Generated(number, one["name"], one["file"], offsets(text, one["span"]), one["replacement"], body))
    return made


@dataclass
class Switchboard:
    """A patch that holds every one of `mutants`."""

    mutants: list[Generated]
    name: str = "the switched pool"
    # For each file, the bytes of each mutant's arm, as last written.
    arms: dict[str, list[tuple[range, Generated]]] = field(default_factory=dict)

    def apply(self, tree: Path) -> None:
        files = defaultdict(lambda: defaultdict(list))
        for mutant in self.mutants:
            files[mutant.file][mutant.body].append(mutant)
        self.arms = {file: switch_file(tree / file, bodies) for file, bodies in files.items()}
        with (tree / "src/lib.rs").open("a", encoding="utf-8") as lib:
            lib.write(SWITCH)

    def drop_unviable(self, scratch: Scratch) -> None:
        """The compiler stops after the first kind of error, so this takes a few rounds."""
        while broken := self.find_broken(scratch):
            self.mutants = [mutant for mutant in self.mutants if mutant not in broken]

    def find_broken(self, scratch: Scratch) -> set[Generated]:
        scratch.restore()
        self.apply(scratch.tree)
        command = ["cargo", "check", "--package", "joggle-pool", "--all-features", "--message-format=json"]
        target = {**os.environ, "CARGO_TARGET_DIR": str(scratch.home / "target")}
        checked = subprocess.run(command, cwd=scratch.tree, env=target, capture_output=True, text=True)
        messages = (json.loads(line).get("message") for line in checked.stdout.splitlines())
        errors = [one for one in messages if one and one["level"] == "error"]
        places = [(span["file_name"], span["byte_start"]) for one in errors for span in one["spans"] if span["is_primary"]]
        broken = {mutant for file, at in places for arm, mutant in self.arms.get(file, []) if at in arm}
        if checked.returncode and not broken:
            raise ValueError(f"{self.name} does not build:\n{''.join(one['rendered'] for one in errors)}{checked.stderr}")
        return broken


def switch_file(path: Path, bodies: dict[range, list[Generated]]) -> list[tuple[range, Generated]]:
    text, out, arms, done = path.read_text(encoding="utf-8"), bytearray(), [], 0
    for body in sorted(bodies, key=lambda body: body.start):
        out += (text[done : body.start] + "{ match crate::mutant() {\n").encode()
        for mutant in bodies[body]:
            start = len(out)
            out += f"{mutant.number} => {mutant.edit(text, body)}\n".encode()
            arms.append((range(start, len(out)), mutant))
        out += f"_ => {text[body.start : body.stop]} }} }}".encode()
        done = body.stop
    path.write_bytes(out + text[done:].encode())
    return arms
