#!/bin/sh
# Stands in for a model, with fixed answers for this example's two briefs.
quote='cut the median build from 14 minutes to 9 minutes'
claim="\"claim\": \"The cache saved 5 minutes of the median build.\", \"source\": \"sources/trial.md\", \"quote\": \"$quote\""
prompt=$(cat)
exec >"$MENDLOOP_RESULT"
case $MENDLOOP_ROLE:$prompt in
  review:*'twice as fast'*)
    echo '{"claims": [], "weaknesses": [{"kind": "overconfident-conclusion", "detail": "The trial says nothing of cost."}]}' ;;
  review:*) echo "{\"claims\": [{$claim}], \"weaknesses\": []}" ;;
  triage:*) echo '{"claims": ["Builds became twice as fast.", "It saves 40% of the budget."], "urls": []}' ;;
  # It makes this passage up, as a model may. The check of quotations drops the claim.
  validate:*budget*)
    echo '{"supported": true, "claim": "It saves 40%.", "source": "sources/trial.md", "quote": "costs fell by 40%"}' ;;
  validate:*) echo "{\"supported\": true, $claim}" ;;
  correct:*)
    printf '{"brief": "# A shared build cache\\n\\nIn the [trial](sources/trial.md) it “%s”. Its cost was not measured.\\n"}' "$quote" ;;
esac
