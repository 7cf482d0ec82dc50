"""Runs the commands of a benchmark, and measures their processor time."""

import json
import resource
import subprocess
import sys


def timed(command, allowed=(0,), **options):
    """Runs a command, and gives its output and the processor time of all its processes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode not in allowed:
        sys.exit(f"{done.stdout}{done.stderr}error: {command} exited with {done.returncode}")
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def build(arguments, **options):
    """Has Cargo build one executable, and gives its path and the processor time."""
    output, seconds = timed(["cargo", *arguments, "--message-format=json"], **options)
    paths = [json.loads(line).get("executable") for line in output.splitlines()]
    return next(filter(None, paths)), seconds
