# shellcheck shell=bash
# Sourced by the scripts that are a list of named steps.

# Runs the function step_NAME up to its first failure, with descriptor 3 for its errors.
run_step() {
    (set -e; "step_$1") 2>&3 3>&-
}

# Runs every step that is named, prints a table of times, and fails if any step did. The caller
# must not test the status with `if` or `||`, because bash would then ignore failures in the steps.
run_steps() {
    local name status verdict times table failed=0 row='%-10s %-7s %7s %7s\n'
    local TIMEFORMAT='%0R %0U %0S' real user system
    for name; do
        if ! declare -F "step_$name" >/dev/null; then
            echo "error: there is no step called '$name'; the steps are:" \
                "$(compgen -A function step_ | cut -d _ -f 2- | xargs)" >&2
            exit 2
        fi
    done
    times=$(mktemp)
    # shellcheck disable=SC2059
    table=$(printf "$row" step result seconds CPU)
    for name; do
        echo "== $name" >&2
        set +e
        { time run_step "$name"; } 3>&2 2>"$times"
        status=$?
        set -e
        read -r real user system <"$times"
        verdict=ok
        ((status == 0)) || verdict=FAILED failed=1
        # shellcheck disable=SC2059
        table+=$'\n'$(printf "$row" "$name" $verdict "$real" $((user + system)))
    done
    rm "$times"
    printf '\n%s\n' "$table"
    return $failed
}
