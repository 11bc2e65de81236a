#!/bin/sh
# Ten requests, of which five ask for a dark theme. Words alone find three. Run it in a copy of this folder.
set -eu
git init -q
git add . && git commit -qm "Start"
mendloop ingest requests.jsonl
mendloop resume
