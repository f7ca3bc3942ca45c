#!/bin/sh
# Links node_modules to an install of a folder's packages in the user's cache.
# The agents are large, so checkouts that pin the same versions share one install.
# The folder is the argument, or this one.
set -eu
cd "${1:-$(dirname "$0")}"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/turnlog
install=$cache/tools-$(cat package*.json | cksum | cut -d ' ' -f 1)

if [ ! -d "$install" ]; then
	mkdir -p "$cache"
	staging=$(mktemp -d "$cache/staging.XXXXXX")
	trap 'rm -rf "$staging"' EXIT
	cp package*.json "$staging"
	(cd "$staging" && npm ci --ignore-scripts --no-audit --no-fund)
	[ -d "$install" ] || mv "$staging" "$install"
fi
ln -sfn "$install/node_modules" node_modules
