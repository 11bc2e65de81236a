#!/bin/sh
# Checks weak.md, or the brief that you name. Run it in a copy of this folder.
set -eu
git init -q
printf '[agent]\nkind = "command"\ncommand = ["sh", "%s/agent.sh"]\n' "$PWD" >mendloop.toml
mendloop run research --input "brief=${1:-weak.md}"
