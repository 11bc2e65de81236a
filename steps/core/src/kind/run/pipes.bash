# Goes before a script that has a pipe, as one line, so that the script's lines keep their numbers.
# With `pipefail`, a writer that SIGPIPE ends (141) would fail its pipe. These traps take that back.
set -ET;
_mendloop_only_cut() { local status; for status; do case $status in 0|141) ;; *) return 1;; esac; done; };

# After a failed pipe, or a function that ended with one: lifts `-e` until the next command.
_mendloop_failed() {
  [[ $- = *e* ]] && _mendloop_only_cut "$@" || return 0;
  [[ ($# -gt 1 && ${!#} = 0) || "$#${_mendloop_cut-}" = 1yes ]] || return 0;
  [[ $BASH_SUBSHELL = 0 ]] || trap '[[ $? != 141 ]] || exit 0' EXIT;
  _mendloop_cut=yes _mendloop_lifted=yes;
  trap '_mendloop_before $LINENO "${PIPESTATUS[*]}" "$_"' DEBUG;
  set +e;
};

# No trap runs for a pipe that is a condition. So on the lines that have one with `grep` or `head`, `pipefail`
# is off, and a writer that really failed ends the script at the next command.
_mendloop_before() {
  if [[ ${_mendloop_lifted-} && $- != *e* ]]; then _mendloop_lifted=; set -e; fi;
  if [[ ${_mendloop_off-} && $2 != "$_mendloop_off" && $2 = *" 0" ]]; then local IFS=" "; _mendloop_only_cut $2 || exit 1; fi;
  if [[ ${#FUNCNAME[@]} -gt 1 && ${FUNCNAME[1]} = _mendloop_* ]]; then return 0; fi;
  if [[ " $_mendloop_conditions " = *" $1 "* ]]; then
    if [[ -o pipefail ]]; then _mendloop_off=$2; set +o pipefail; fi;
  elif [[ ${_mendloop_off-} ]]; then _mendloop_off=; set -o pipefail; fi;
};
trap '_mendloop_failed "${PIPESTATUS[@]}"' ERR;
[[ -z $_mendloop_conditions ]] || trap '_mendloop_before $LINENO "${PIPESTATUS[*]}" "$_"' DEBUG;
