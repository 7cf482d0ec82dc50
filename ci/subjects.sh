# shellcheck shell=bash
# Sourced, from the root, by the scripts that run the packages of stress/corpus/subjects/.

# Builds the command as $joggle, and makes a $scratch folder. Records and reports go to $out.
# shellcheck disable=SC2034
prepare_joggle() {
    command -v jq >/dev/null || { echo "error: this needs jq" >&2 && exit 2; }
    root=$PWD out=$PWD/joggle-out/corpus
    joggle=$(cargo build --quiet --bin joggle --message-format json-render-diagnostics |
        jq -r '.executable // empty')
    # One folder for every subject, so that Joggle and its dependencies are built once.
    shared_target=$(dirname "$joggle")/../corpus
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}

# The lines of the file $1 of stress/corpus/, less comments.
rows_of() { sed -e '/^#/d' -e '/^$/d' "stress/corpus/$1"; }

# Runs a command in the folder of the subject $1.
in_subject() (
    cd "$root/stress/corpus/subjects/$1" || exit 2
    shift
    # Whatever the manifest does not pin has the version that the workspace has.
    [[ Cargo.lock -nt $root/Cargo.lock ]] || cp "$root/Cargo.lock" .
    CARGO_TARGET_DIR=$shared_target exec "$@" </dev/null
)

# Runs a command, and sets $seconds to the processor time of all its processes.
timed() {
    local status=0 TIMEFORMAT='%U + %S'
    { time "$@" 2>&3 3>&-; } 3>&2 2>"$scratch/time" || status=$?
    seconds=$(jq -n "($(tr , . <"$scratch/time")) * 100 | round / 100")
    return $status
}
