#!/bin/sh
# Five people's words for one question, among others; or, with `command`, a documented command
# that fails. Run it in a copy of this folder.
set -eu
printf '[repo]\ncheck = "sh check.sh"\n\n[agent]\nkind = "command"\ncommand = ["sh", "%s/agent.sh"]\n' "$PWD" >mendloop.toml
git init -q -b main
git add .
git -c user.name=example -c user.email=example@localhost commit -qm Start
if [ "${1:-}" = command ]; then
  exec mendloop run docs-gap --input 'command=sh accounts.sh ls'
fi
mendloop ingest questions.jsonl
mendloop resume
