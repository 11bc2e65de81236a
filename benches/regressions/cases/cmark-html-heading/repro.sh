#!/bin/sh
# An <h2> line is an HTML block, not a paragraph.
set -e
cmake -Wno-dev -Wno-deprecated -B build >/dev/null
cmake --build build >/dev/null
out=$(echo '<h2>lorem</h2>' | build/src/cmark)
[ "$out" = '<h2>lorem</h2>' ] || { echo "wrong output: $out"; exit 1; }
