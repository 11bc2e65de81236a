#!/bin/sh
# Installs mendloop, its man pages and its completions under MENDLOOP_PREFIX, or ~/.local.
# MENDLOOP_DOWNLOADS is the address of a release's files. A published copy of this script has its own.
set -eu

fail() {
  echo "mendloop was not installed: $1" >&2
  exit 1
}

target() {
  case $(uname -m) in
  x86_64 | amd64) cpu=x86_64 ;;
  aarch64 | arm64) cpu=aarch64 ;;
  *) fail "there is no archive for $(uname -m); build it with cargo" ;;
  esac
  case $(uname -s) in
  Linux) echo "$cpu-unknown-linux-gnu" ;;
  Darwin) echo "$cpu-apple-darwin" ;;
  *) fail "it runs on Linux and macOS, and this is $(uname -s)" ;;
  esac
}

install() {
  published=
  downloads=${MENDLOOP_DOWNLOADS:-$published}
  prefix=${MENDLOOP_PREFIX:-$HOME/.local}
  [ -n "$downloads" ] || fail "set MENDLOOP_DOWNLOADS to the address of a release's files"
  name=mendloop-$(target)
  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  for file in "$name.tar.gz" "$name.tar.gz.sha256"; do
    curl --fail --silent --show-error --location --proto-redir =https --output "$stage/$file" "$downloads/$file" ||
      fail "cannot download $downloads/$file"
  done
  (cd "$stage" && if command -v sha256sum; then sha256sum -c ./*.sha256; else shasum -a 256 -c ./*.sha256; fi) >/dev/null 2>&1 ||
    fail "the archive does not match its checksum"
  tar -xzf "$stage/$name.tar.gz" -C "$stage"
  mkdir -p "$prefix/bin" "$prefix/share"
  # A running server keeps the program that it has, since this one is renamed into place.
  cp "$stage/$name/bin/mendloop" "$prefix/bin/.mendloop.new"
  if ! version=$("$prefix/bin/.mendloop.new" --version); then
    rm "$prefix/bin/.mendloop.new"
    fail "the program does not run on this system; build it with cargo"
  fi
  mv "$prefix/bin/.mendloop.new" "$prefix/bin/mendloop"
  cp -R "$stage/$name/share/." "$prefix/share"
  echo "Installed $version in $prefix/bin. Try: mendloop demo"
  case :$PATH: in
  *":$prefix/bin:"*) ;;
  *) echo "Add $prefix/bin to your PATH first." ;;
  esac
}

# Nothing runs until the whole script has arrived.
if [ "${1-}" = --target ]; then target; else install; fi
