#!/bin/sh
# Installs what this folder's tests run: the npm packages, also the example's, and Python's in .venv.
# All are links into the user's cache, so checkouts that pin the same versions share one install.
set -eu
cd "$(dirname "$0")"

sh ../tools/install.sh .
sh ../tools/install.sh ../../../../docs/example

venv=${XDG_CACHE_HOME:-$HOME/.cache}/turnlog/stock-$(cksum <requirements.txt | cut -d ' ' -f 1)
if [ ! -f "$venv/installed" ]; then
	python3 -m venv "$venv"
	"$venv/bin/pip" install -q --no-deps --no-compile -r requirements.txt
	touch "$venv/installed"
fi
ln -sfn "$venv" .venv
