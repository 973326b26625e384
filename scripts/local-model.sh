#!/usr/bin/env bash
# Sets up and serves SmolLM2-1.7B-Instruct, a model that makes real tool calls on two CPU cores.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
dir=$(realpath -m "${FAILFIRST_MODEL_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/failfirst/model}")
bin=$dir/programs/bin
gguf=$dir/smollm2.gguf
# The servers get no variable of yours and a home of their own, so they leave ~/.ollama alone.
isolated=(env -i "PATH=$bin:/usr/bin:/bin" "HOME=$dir/home" "OLLAMA_MODELS=$dir/ollama" OLLAMA_NO_CLOUD=1)

usage() {
    cat <<TEXT
Usage: $0 COMMAND

  setup                           download the model and both servers
  llama.cpp [PORT] [FLAGS]        serve chat/smollm2 at http://127.0.0.1:8089/v1
  llama.cpp-stock [PORT] [FLAGS]  the same with the model's own template, which shows it no tools
  ollama [PORT]                   serve ollama/smollm2 and ollama/smollm2-stock at http://127.0.0.1:11435

FLAGS go to llama-server. Files are kept in $dir; set FAILFIRST_MODEL_DIR to move them.
TEXT
}

fail() {
    echo "$1" >&2
    exit 2
}

need() {
    command -v "$1" >/dev/null || fail "$1 is not installed. Get it from $2 and run setup again."
}

download_weights() {
    local files=(config.json generation_config.json merges.txt model.safetensors
        special_tokens_map.json tokenizer.json tokenizer_config.json vocab.json)
    (cd "$dir/weights" && ls "${files[@]}") >/dev/null 2>&1 && return
    uvx --from huggingface_hub hf download HuggingFaceTB/SmolLM2-1.7B-Instruct "${files[@]}" \
        --local-dir "$dir/weights"
}

install_programs() {
    [[ -x $bin/ollama && -x $bin/llama-server ]] && return
    need micromamba https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
    micromamba create --yes --prefix "$dir/programs" --override-channels --channel conda-forge \
        'ollama=0.24.0=cpu*' 'llama.cpp=9222=cpu*'
}

# On a free port, and only until this script ends.
start_ollama() {
    local log=$dir/setup.log address=
    : >"$log"
    "${isolated[@]}" OLLAMA_HOST=127.0.0.1:0 ollama serve >>"$log" 2>&1 &
    server=$!
    trap 'kill "$server" 2>/dev/null' EXIT
    until [[ $address ]]; do
        sleep 0.2
        kill -0 "$server" 2>/dev/null || fail "Ollama did not start; see $log."
        address=$(sed -n 's/.*Listening on \([0-9.:]*\).*/\1/p' "$log")
    done
    client=("${isolated[@]}" "OLLAMA_HOST=$address" ollama)
}

create() {
    echo "$2" >"$dir/Modelfile"
    "${client[@]}" create "$1" --file "$dir/Modelfile" "${@:3}"
}

blob() {
    "${client[@]}" show "$1" --modelfile | sed -n 's/^FROM //p'
}

# Ollama converts the weights to a GGUF file, which llama.cpp then reads too.
convert_weights() {
    [[ -e $gguf ]] && return
    create converted "FROM ./weights" --quantize q8_0
    # Ollama does not know this model's pre-tokenizer. With its default, every space before a quote
    # becomes a token of its own, and the model garbles its calls.
    uvx --from gguf gguf-new-metadata --force --pre-tokenizer smollm "$(blob converted)" "$dir/mended.gguf"
    create smollm2-stock "FROM ./mended.gguf"
    "${client[@]}" rm converted
    rm "$dir/mended.gguf"
    ln -sfr "$(blob smollm2-stock)" "$gguf"
}

serve() {
    [[ -e $gguf ]] || fail "There is no model in $dir. Run: $0 setup"
    exec "${isolated[@]}" "$@"
}

command=${1:-}
shift || true
port=
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
    port=$1
    shift
fi
llama=(llama-server --model "$gguf" --alias smollm2 --host 127.0.0.1 --port "${port:-8089}"
    --ctx-size 8192 --parallel 1 --jinja --poll 0)

case $command in
setup)
    need uvx https://docs.astral.sh/uv/getting-started/installation/
    mkdir -p "$dir/home"
    install_programs
    download_weights
    start_ollama
    convert_weights
    create smollm2 "$(printf 'FROM smollm2-stock\nTEMPLATE """%s\n"""' "$(<"$here/smollm2.gotmpl")")"
    echo "The model is ready. Serve it with: $0 llama.cpp"
    ;;
llama.cpp) serve "${llama[@]}" --chat-template-file "$here/smollm2.jinja" "$@" ;;
llama.cpp-stock) serve "${llama[@]}" "$@" ;;
ollama)
    [[ $# == 0 ]] || fail "ollama takes only a port number, not '$1'."
    # Both packages ship a libggml-base.so.0, and Ollama crashes if it loads llama.cpp's.
    serve "LD_PRELOAD=$dir/programs/lib/ollama/libggml-base.so.0" \
        "OLLAMA_HOST=127.0.0.1:${port:-11435}" ollama serve
    ;;
-h | --help) usage ;;
*) fail "$(usage)" ;;
esac
