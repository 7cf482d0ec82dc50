# shellcheck shell=bash
# Sourced by the scripts that are a list of named steps.

# Cargo builds the lab when it is first needed, and the lab then prints commands that begin alike.
joggle() {
    cargo run -q --locked --release -- "$@"
}

# Under macOS's default limit, wherever it runs.
joggle_on_native_host() {
    joggle --version >/dev/null
    (ulimit -n 256 && joggle stress --host native "$@")
}

# Costs are checked on each platform that has a committed baseline. Linux on x86-64 must have one.
check_baseline() {
    local platform
    platform=$(uname -sm | tr 'A-Z ' 'a-z-' | sed 's/darwin/macos/; s/arm64/aarch64/')
    [[ $platform == linux-x86_64 || -e baselines/$platform.toml ]] || set -- --leaks-only "$@"
    joggle baseline check --dir baselines "$@"
}

# Runs a command that has to exit with the status $1.
must_exit() {
    local status=0
    "${@:2}" || status=$?
    if ((status != $1)); then
        echo "error: \`${*:2}\` exited with $status, where $1 was expected" >&2
        return 1
    fi
}

# Runs the function step_NAME up to its first failure, with descriptor 3 for its errors.
run_step() {
    (set -e; "step_$1") 2>&3 3>&-
}

# Runs every step that is named, and fails if any did. It prints a table of times, and copies that
# to the file $steps_table if that is set. A step that cannot run on this machine exits with 77.
# The caller must not test the status with `if` or `||`: bash would ignore failures in the steps.
run_steps() {
    local name verdict times table failed=0 real user system TIMEFORMAT='%0R %0U %0S'
    for name; do
        if ! declare -F "step_$name" >/dev/null; then
            echo "error: there is no step called '$name'; the steps are:" \
                "$(compgen -A function step_ | cut -d _ -f 2- | xargs)" >&2
            exit 2
        fi
    done
    times=$(mktemp)
    table=$(steps_row step result seconds CPU)
    for name; do
        echo "== $name" >&2
        set +e
        { time run_step "$name"; } 3>&2 2>"$times"
        case $? in
        0) verdict=ok ;;
        77) verdict=skipped ;;
        *) verdict=FAILED failed=1 ;;
        esac
        set -e
        read -r real user system < <(tail -n 1 "$times")
        table+=$'\n'$(steps_row "$name" "$verdict" "$real" $((user + system)))
    done
    rm "$times"
    echo
    tee "${steps_table:-/dev/null}" <<<"$table"
    return $failed
}

steps_row() {
    printf '%-10s %-7s %7s %7s\n' "$@"
}
