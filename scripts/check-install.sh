#!/usr/bin/env bash
# Installs the last commit as a user would, from a wheel and from a git URL, and runs the examples.
# Usage: scripts/check-install.sh [PYTHON...]     Default: python3. Needs git, bubblewrap and a package index.
# Run as root, it does everything as `nobody`, who must be able to run each PYTHON.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet --no-hardlinks --bare "$checkout" "$work/failfirst.git"

user=()
if [[ $EUID == 0 ]]; then
    chown -R nobody: "$work"
    user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi
# Only pip gets the caller's variables, for its index and certificates.
installing() { "${user[@]}" env HOME="$work" PIP_DISABLE_PIP_VERSION_CHECK=1 "$@"; }
using() { "${user[@]}" env -i HOME="$work" LANG=C.UTF-8 PATH="$venv/bin:/usr/bin:/bin" "$@"; }

# expect PATTERN COMMAND...: exit 1 is a verdict that is not good, which an example may have.
expect() {
    local output status=0
    output=$(using "${@:2}" 2>&1) || status=$?
    if ((status > 1)) || ! grep -E "$1" <<<"$output" | sed 's/^/  /'; then
        printf '%s\n"%s" exited with %s, and was to print /%s/\n' "$output" "${*:2}" "$status" "$1" >&2
        exit 1
    fi
}

pythons=()
for name in "${@:-python3}"; do pythons+=("$(realpath -s "$(command -v "$name")")"); done
cd "$work"
installing git clone --quiet failfirst.git source
installing "${pythons[0]}" -m venv builder
installing builder/bin/pip install --quiet build
installing builder/bin/python -m build --outdir dist source >/dev/null # the wheel is made from the sdist
mv source/examples committed-examples
rm -rf source builder

for python in "${pythons[@]}"; do
    for package in "$work"/dist/*.whl "git+file://$work/failfirst.git"; do
        echo "$("$python" --version), from ${package##*/}"
        cd "$work"
        venv=$work/venv
        rm -rf "$venv" "my examples"
        installing "$python" -m venv "$venv"
        installing "$venv/bin/pip" install --quiet "$package"
        expect '^failfirst [0-9]' failfirst --version
        expect '^Copied' failfirst examples "my examples"
        git diff --no-index --stat --summary --exit-code committed-examples "my examples" # modes too
        cd "my examples/everyday"
        expect '^PROVEN' ./replay.sh
        cd ../delegation
        expect '^[0-9]+ tests?: ([0-9]+ (proven|vacuous|failed),? )+in ' failfirst run --offline
        expect '^PROVEN' failfirst run --offline
        expect '^proven' python -c 'import failfirst; print(*sorted(t.verdict for t in failfirst.run(offline=True).tests))'
        expect '^[0-9]+ messages' dump-fixture 1 --last 5 -o window.json
        expect '^ok +(source|sandbox)' failfirst doctor --offline
        using failfirst report -o report.html >/dev/null
        cd ../port-collision
        using failfirst check | tail -n 1 | sed 's/^/  /'
    done
done
echo "Every installation works."
