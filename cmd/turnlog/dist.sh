#!/bin/sh
# Usage: dist.sh FOLDER OS/ARCH...
# Builds an archive with a static turnlog for each platform, and SHA256SUMS. Run it at the top of the checkout.
set -eu
mkdir -p "$1"
dist=$(cd "$1" && pwd)
shift
staging=$(mktemp -d)
trap 'chmod -R u+w "$staging"; rm -rf "$staging"' EXIT
rm -f "$dist"/turnlog-*.tar.gz

# The licences of what is linked in travel with the binary.
copy_licenses() {
	{
		echo "go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/turnlog | sort -u
	} | while read -r module folder; do
		mkdir -p "$1/$module"
		find "$folder/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' \) -exec cp {} "$1/$module" \;
	done
}

for platform; do
	export CGO_ENABLED=0 GOOS="${platform%/*}" GOARCH="${platform#*/}"
	name=turnlog-$GOOS-$GOARCH
	echo "$dist/$name.tar.gz"
	go build -trimpath -buildvcs=auto -ldflags '-s -w' -o "$staging/$name/turnlog" ./cmd/turnlog
	cp -R LICENSE README.md docs "$staging/$name"
	rm -rf "$staging/$name/docs/example/node_modules"
	copy_licenses "$staging/$name/licenses"
	tar -czf "$dist/$name.tar.gz" -C "$staging" "$name"
done

cd "$dist"
shasum -a 256 turnlog-*.tar.gz >SHA256SUMS
