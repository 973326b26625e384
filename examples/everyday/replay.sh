#!/usr/bin/env bash
# Replays this example's story from its stored samples, in a temporary copy. It calls no model.
# Usage: replay.sh [--all]     Without --all, it prints only the main lines of each command's output.
set -euo pipefail

case ${1:-} in
"") shown='^(Scanned|PROVEN|FAILED|No wording|  broken|  [-+]- )|, check |without a check|over . tests|  dropped| won  |fresh samples' ;;
--all) shown= ;;
*) echo "Usage: $0 [--all]" >&2 && exit 2 ;;
esac

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$(dirname "$0")"/* "$copy"
cd "$copy"
export XDG_CACHE_HOME=$copy/.cache

# Usage: step EXIT_CODE COMMENT ARGUMENT...     Stops the replay if failfirst exits with another code.
step() {
    local expected=$1 comment=$2 output status=0
    shift 2
    printf '\n$ failfirst %s    # %s\n' "$1" "$comment"
    output=$(failfirst "$@" --offline 2>&1) || status=$?
    if ((status != expected)); then
        printf '%s\nfailfirst %s exited with %s, not %s.\n' "$output" "$1" "$status" "$expected" >&2
        exit 1
    fi
    grep -E "$shown" <<<"$output"
}

echo "Replaying SmolLM3-3B's stored replies; no model is called. Add --all for each command's whole output."
step 0 "which rules did the agent break?" scan
step 1 "do those rules do anything?" run
step 1 "the judge's wordings of the first rule" improve "Use uv, not pip"
step 0 "four wordings from --wording, and --write" improve "Use uv, not pip" --write \
    --wording 'IMPORTANT: NEVER use pip. ALWAYS use uv.' \
    --wording 'To install a package, run `uv add NAME`. Never use pip.' \
    --wording 'Use uv to install packages (`uv add NAME`), never pip.' \
    --wording 'Install packages with the bash command `uv add`, not `pip install`.'
step 0 "the reworded rule's tests" run -k uv
