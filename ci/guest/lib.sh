# shellcheck shell=bash
# What the scripts in ci/guest/tests can use. They run as root in a guest, from the checkout.

if [[ ! -f /run/lab/settings ]] || ! grep -q '^host / 9p ' /proc/mounts; then
  echo "error: this reconfigures the machine, so it runs only in a guest of ci/lab" >&2
  exit 1
fi

export checkout chosen_tests command module_folder stacking
# shellcheck source=/dev/null
source /run/lab/settings
export TMPDIR=/run/tmp HOME=/run/tmp
out=/run/lab/out

busybox() { /run/lab/busybox "$@"; }

# record passed|failed|skipped NAME
record() {
  echo "$1 $2" >>"$out/results"
  printf '%-7s %s\n' "$1" "$2"
}

# check NAME COMMAND...: one case, which passes if the command succeeds.
check() {
  local output
  if output=$("${@:2}" 2>&1); then
    record passed "$1"
  else
    record failed "$1"
    echo "$output"
  fi
}

# says REGEX STATUS COMMAND...: whether the command prints that and ends with that status.
says() {
  local output status=0
  output=$("${@:3}" 2>&1) || status=$?
  echo "status $status: $output"
  [[ $output =~ $1 && $status == "$2" ]]
}

# run_cases NAME AWK_PROGRAM COMMAND...: records each "STATUS NAME" line that the program finds in
# the command's output. A crash counts as a failure, and so does a run without any case.
run_cases() {
  local log=$out/$1.log status=0 cases outcome name
  "${@:3}" >"$log" 2>&1 || status=$?
  cases=$(awk "$2" "$log")
  [[ -z $cases ]] || while read -r outcome name; do record "$outcome" "${LAB_LABEL:+$LAB_LABEL: }$name"; done <<<"$cases"
  if [[ -z $cases ]] || { ((status != 0)) && ! grep -q '^failed ' <<<"$cases"; }; then
    record failed "$1 ended with status $status after $(grep -c . <<<"$cases") cases"
    tail -n 40 "$log"
  elif ((status != 0)); then
    grep -E -A 20 'Failure$|^ *not ok ' "$log" | head -n 150
  fi
}

# gtest BINARY [FILTER]: the cases of build/test/BINARY. The variables $case and $FERRINGS_DISABLE
# narrow the run, and $LAB_LABEL tells it from others.
gtest() {
  # shellcheck disable=SC2016
  run_cases "$1${LAB_LABEL:+-$LAB_LABEL}${FERRINGS_DISABLE:+-without-$FERRINGS_DISABLE}${FERRINGS_BACKEND:+-on-$FERRINGS_BACKEND}" '
    /^\[ +OK \].* ms\)$/ { print "passed", substr($0, 14) }
    /^\[ +FAILED +\].* ms\)$/ { print "failed", substr($0, 14) }
    /^\[ +SKIPPED \].* ms\)$/ { print "skipped", substr($0, 14) ": " reason }
    NF { reason = $0 }' \
    "build/test/$1" --gtest_color=no --gtest_filter="${case:-${2:-*}}"
}

# node_test FILE [NAME_PATTERN]: the cases of a node:test file. V8's helper threads gain nothing on
# one CPU, and Node can deadlock with them as it exits.
node_test() {
  local pattern=${case:-${2:-}}
  # shellcheck disable=SC2016
  run_cases "${1##*/}${FERRINGS_DISABLE:+-without-$FERRINGS_DISABLE}" '
    /^ *(not )?ok [0-9]+ - / {
      status = /^ *not / ? "failed" : / # SKIP/ ? "skipped" : "passed"
      sub(/^ *(not )?ok [0-9]+ - /, "")
      name = /# SKIP test name does not match/ ? "" : $0
    }
    /^ *duration_ms: / { duration = int($2) }
    /^ *type: .suite/ { name = "" }
    /^ *\.\.\.$/ && name != "" { print status, name, "(" duration " ms)"; name = "" }' \
    node --single-threaded --test-reporter=tap --test-force-exit \
    ${pattern:+--test-name-pattern="$pattern"} "$1"
}

# plug_nic [PARAMETER=VALUE...]: a factory-fresh pair of software NICs, until the script ends.
#   zc0, here:                     10.99.0.1 and fd99::1
#   zc1, in the namespace "peer":  10.99.0.2 and fd99::2
plug_nic() {
  unplug_nic
  busybox insmod "$out/zcnic.ko" "$@"
  ip -batch - <<EOF
netns add peer
link set zc1 netns peer
address add 10.99.0.1/24 dev zc0
address add fd99::1/64 dev zc0 nodad
link set zc0 up
EOF
  ip -netns peer -batch - <<EOF
address add 10.99.0.2/24 dev zc1
address add fd99::2/64 dev zc1 nodad
link set lo up
link set zc1 up
EOF
}

unplug_nic() {
  [[ -d /sys/module/zcnic ]] || return 0
  busybox rmmod zcnic
  ip netns delete peer
  rm -rf /run/ferrings /var/lib/ferrings
}

# Bonds, VLANs and bridges.
load_stacking_modules() {
  local module
  for module in $stacking; do
    [[ -d /sys/module/$module ]] || busybox insmod "$module_folder/$module.ko"
  done
  ip link delete bond0 2>/dev/null || true
}

# zc0 as ethtool sees it, which shares no code with ferrings.
nic_settings() { ethtool -k zc0 && ethtool -g zc0 && ethtool -x zc0 && ethtool -n zc0; }

# is_unchanged SETTINGS: zc0 still has those, and no journal is left.
is_unchanged() {
  diff -B <(echo "$1") <(nic_settings) && [[ -z $(find /run/ferrings /var/lib/ferrings -type f 2>/dev/null) ]]
}

has_carrier() {
  local tries
  for ((tries = 0; tries < 100; tries++)); do
    ! grep -qx 1 /sys/class/net/zc0/carrier 2>/dev/null || return 0
    sleep 0.1
  done
  return 1
}

in_peer() { ip netns exec peer "$@"; }
