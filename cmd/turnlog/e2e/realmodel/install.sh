#!/bin/sh
# Puts llama.cpp's server and a small model in the user's cache, once, and links
# them into the checkout's .cache/model. "make model" runs it with the right Python.
set -eu
cd "$(dirname "$0")"

build=9222
cache=${XDG_CACHE_HOME:-$HOME/.cache}/turnlog
server=$cache/llama-$build/bin/llama-server
model=$cache/model-$(cat convert.py requirements.txt | cksum | cut -d ' ' -f 1).gguf

[ -x "$server" ] || micromamba create -q -y -p "$cache/llama-$build" -c conda-forge "llama.cpp=$build=cpu*"
if [ ! -f "$model" ]; then
	python3 convert.py "$model.$$"
	mv "$model.$$" "$model"
fi

links=../../../../.cache/model
mkdir -p "$links"
ln -sf "$server" "$links/llama-server"
ln -sf "$model" "$links/model.gguf"
