#!/bin/sh
# Stands in for a model, with one fixed group, one fixed report and one fixed edit.
if [ "$MENDLOOP_ROLE" = group ]; then
  members=$(sed -n 's/^ *\([0-9]*\): .*password.*/\1/p' | paste -sd, -)
  echo "{\"groups\": [{\"title\": \"Resetting a password\", \"members\": [$members]}]}" >"$MENDLOOP_RESULT"
elif [ "$MENDLOOP_ROLE" = triage ]; then
  cat >"$MENDLOOP_RESULT" <<'JSON'
{"ready": true, "summary": "Bring the manual up to date", "root_cause": "The manual is behind the program.",
 "proposed_fix": "Document `list` and `reset-password`.", "pattern": "manual behind the program",
 "files": ["manual.md"], "constraints": [], "acceptance": ["Both commands are in the manual."],
 "verification": ["sh check.sh"], "risk": "low", "ambiguities": [], "scopes": []}
JSON
else
  printf '# Accounts\n\nTo see them:\n\n    sh accounts.sh list\n\nTo reset a password:\n\n    sh accounts.sh reset-password NAME\n' >manual.md
fi
