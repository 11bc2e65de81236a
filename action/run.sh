#!/usr/bin/env bash
# The steps of action.yml: `key` names the cached program, `build` makes it, and no argument runs it.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
built=${RUNNER_TEMP:-/tmp}/mendloop

case ${1-} in
key)
  hash=$(cd "$source" && find . -type f -not -path './.git/*' -not -path './target/*' -print0 | sort -z | xargs -0 cat | git hash-object --stdin)
  echo "key=mendloop-$(uname -s)-$(uname -m)-${ImageOS-}-$hash"
  ;;
build)
  # From its own folder, so that no cargo configuration of the project's applies.
  cd "$source"
  cargo install --locked --path . --root "$built" --target-dir "$built/target"
  ;;
*)
  options=()
  [ -z "${INPUT_AGENT-}" ] || options+=(--agent "$INPUT_AGENT")
  [ -z "${INPUT_CHECK-}" ] || options+=("--check=$INPUT_CHECK")
  token=${INPUT_TOKEN:-${GITHUB_TOKEN-}}
  unset INPUT_TOKEN
  GITHUB_TOKEN=$token GITEA_TOKEN=$token exec "${INPUT_BINARY:-$built/bin/mendloop}" ci "${options[@]}" -- "$INPUT_COMMAND"
  ;;
esac
