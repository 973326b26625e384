#!/usr/bin/env bash
# Sets up and serves SmolLM2-1.7B-Instruct and SmolLM3-3B, which make real tool calls on two CPU cores.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
dir=$(realpath -m "${FAILFIRST_MODEL_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/failfirst/model}")
bin=$dir/programs/bin
log=$dir/setup.log
smollm2=$dir/smollm2.gguf
smollm3=$dir/smollm3.gguf
# The servers get no variable of yours and a home of their own, so they leave ~/.ollama alone.
isolated=(env -i "PATH=$bin:/usr/bin:/bin" "HOME=$dir/home" "OLLAMA_MODELS=$dir/ollama" OLLAMA_NO_CLOUD=1)

usage() {
    cat <<TEXT
Usage: $0 COMMAND

  setup [MODEL]                   download both servers and a model: smollm2 (the default) or smollm3
  llama.cpp [PORT] [FLAGS]        serve chat/smollm2 at http://127.0.0.1:8089/v1
  llama.cpp-stock [PORT] [FLAGS]  the same with the model's own template, which shows it no tools
  ollama [PORT]                   serve the models that are set up at http://127.0.0.1:11435:
                                  ollama/smollm2, ollama/smollm2-stock and ollama/smollm3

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

# Usage: download REPOSITORY FOLDER FILE...
download() {
    local repository=$1 folder=$2
    shift 2
    (cd "$folder" && ls "$@") >/dev/null 2>&1 && return
    uv tool run --from huggingface_hub hf download "$repository" "$@" --local-dir "$folder"
}

install_programs() {
    [[ -x $bin/ollama && -x $bin/llama-server ]] && return
    need micromamba https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
    micromamba create --yes --prefix "$dir/programs" --override-channels --channel conda-forge \
        'ollama=0.24.0=cpu*' 'llama.cpp=9222=cpu*'
}

# On a free port, and only until this script ends.
start_ollama() {
    local address=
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
convert_smollm2() {
    [[ -e $smollm2 ]] && return
    download HuggingFaceTB/SmolLM2-1.7B-Instruct "$dir/weights" config.json generation_config.json \
        merges.txt model.safetensors special_tokens_map.json tokenizer.json tokenizer_config.json vocab.json
    create converted "FROM ./weights" --quantize q8_0
    # Ollama does not know this model's pre-tokenizer. With its default, every space before a quote
    # becomes a token of its own, and the model garbles its calls.
    uv tool run --from gguf gguf-new-metadata --force --pre-tokenizer smollm \
        "$(blob converted)" "$dir/mended.gguf"
    create smollm2-stock "FROM ./mended.gguf"
    "${client[@]}" rm converted
    rm "$dir/mended.gguf"
    ln -sfr "$(blob smollm2-stock)" "$smollm2"
}

convert_smollm3() {
    [[ -e $smollm3 ]] && return
    local work=$dir/smollm3-work
    download HuggingFaceTB/SmolLM3-3B "$work" config.json tokenizer.json model.safetensors.index.json \
        model-0000{1,2}-of-00002.safetensors
    uv run --script "$here/smollm3_to_gguf.py" "$work" "$work/full.gguf"
    "${isolated[@]}" llama-quantize "$work/full.gguf" "$work/quantized.gguf" Q4_0 >>"$log" 2>&1 ||
        fail "The weights could not be quantized; see $log."
    create smollm3 "FROM ./smollm3-work/quantized.gguf"
    ln -sfr "$(blob smollm3)" "$smollm3"
    rm -r "$work"
}

# Prints the Modelfile line that gives a model the chat template of that name.
template() {
    printf 'TEMPLATE """%s\n"""' "$(<"$here/$1.gotmpl")"
}

setup_smollm2() {
    convert_smollm2
    create smollm2 "FROM smollm2-stock
$(template smollm2)"
    echo "The model is ready. Serve it with: $0 llama.cpp"
}

setup_smollm3() {
    convert_smollm3
    # The sampling settings are those that the model's publisher gives.
    create smollm3 "FROM ./smollm3.gguf
PARAMETER temperature 0.6
PARAMETER top_p 0.95
$(template smollm3)"
    echo "The model is ready. Serve it with: $0 ollama"
}

serve_llama_cpp() {
    [[ -e $smollm2 ]] || fail "There is no SmolLM2 in $dir. Run: $0 setup"
    exec "${isolated[@]}" llama-server --model "$smollm2" --alias smollm2 --host 127.0.0.1 \
        --port "${port:-8089}" --ctx-size 8192 --parallel 1 --jinja --poll 0 "$@"
}

serve_ollama() {
    [[ -e $smollm2 || -e $smollm3 ]] || fail "There is no model in $dir. Run: $0 setup"
    # Both packages ship a libggml-base.so.0, and Ollama crashes if it loads llama.cpp's.
    exec "${isolated[@]}" "LD_PRELOAD=$dir/programs/lib/ollama/libggml-base.so.0" \
        "OLLAMA_HOST=127.0.0.1:${port:-11435}" ollama serve
}

command=${1:-}
shift || true
port=
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
    port=$1
    shift
fi

case $command in
setup)
    model=${1:-smollm2}
    [[ $# -le 1 && ! $port && $model == smollm[23] ]] || fail "setup takes one model: smollm2 or smollm3."
    need uv https://docs.astral.sh/uv/getting-started/installation/
    mkdir -p "$dir/home"
    install_programs
    start_ollama
    "setup_$model"
    ;;
llama.cpp) serve_llama_cpp --chat-template-file "$here/smollm2.jinja" "$@" ;;
llama.cpp-stock) serve_llama_cpp "$@" ;;
ollama)
    [[ $# == 0 ]] || fail "ollama takes only a port number, not '$1'."
    serve_ollama
    ;;
-h | --help) usage ;;
*) fail "$(usage)" ;;
esac
