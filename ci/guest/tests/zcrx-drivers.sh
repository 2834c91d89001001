# shellcheck shell=bash
# kernels: 7.3
# timeout: 900
# needs: control
# From a freshly booted NIC of each driver to a certificate, and back.
export FERRINGS_PEER_TOKEN=the-secret-of-this-test
control=${out:?}/control

# The command under test is $ferrings.
setup() { "${ferrings:-ferrings}" zcrx-setup --interface zc0 "$@"; }

certify() {
  local peer status=0
  ip netns exec peer ferrings peer --listen 10.99.0.2:9470 >"$TMPDIR/peer.log" 2>&1 &
  peer=$!
  until grep -qs listening "$TMPDIR/peer.log"; do kill -0 $peer && sleep 0.1 || return; done
  ferrings certify -i zc0 --peer 10.99.0.2:9470 --allow-virtual --mib 1 \
    --report-dir "$TMPDIR/reports" "$@" || status=$?
  kill $peer && wait $peer
  rm "$TMPDIR/peer.log"
  return $status
}

attach_xdp() { build/test/zcrx_lab_test --gtest_filter=TheNic.TakesXdp; }
is_as_it_began() { is_unchanged "$factory" && says 'PASSED +\] 1 test' 0 attach_xdp && has_carrier; }

# follow COMMAND...: runs the ethtool command that it prints as a fix.
follow() {
  local fix
  fix=$("$@" 2>&1 | grep -o -m 1 'ethtool -[-A-Za-z]* zc0[a-z0-9_ ]*') && echo "$fix" && $fix
}
one_queue_grows() {
  ethtool -L zc0 rx 1 && follow "${ferrings:-ferrings}" zcrx-probe -i zc0 --rx-queue 0
}

# control NAME REGEX COMMAND...: with the old release, the command prints that and fails.
control() {
  if [[ -x $control ]]; then
    ferrings=$control check "control: $1" says "$2" 1 "${@:3}"
  else
    record skipped "control: $1: this clone lacks the commit of the control"
  fi
}
attach_xdp_after_a_revert() { setup --port 5000 --apply && setup --revert && attach_xdp; }

for driver in mlx5 mlx5-next bnxt gve fbnic; do
  plug_nic driver=$driver link_ms=300
  has_carrier
  factory=$(nic_settings)
  check "$driver: the doctor prints the set-up" says 'fix: ferrings zcrx-setup --interface zc0' 2 \
    ferrings doctor -i zc0 --require-zcrx
  check "$driver: the set-up" says 'Set up queue 3 of zc0' 0 setup --port 5000 --apply
  check "$driver: the doctor binds the queue" says 'queue 3 of zc0 is ready' 0 \
    ferrings doctor --require-zcrx --active
  check "$driver: certified" says 'CERTIFIED ON A VIRTUAL DEVICE: zero-copy receive on zc0, queue 3' 0 certify
  check "$driver: the revert" says 'Reverted zc0' 0 setup --revert
  check "$driver: the NIC ends as it began" is_as_it_began

  echo 0 >/sys/module/zcnic/parameters/link_ms
  LAB_LABEL=$driver gtest zcrx_lab_test "AnyDriver.*:${driver^}.*"
done

for driver in mlx5 mlx5-next; do
  plug_nic driver=$driver
  control "a fresh $driver is refused" 'does not offer header split' setup --port 5000 --apply
done
for driver in bnxt fbnic; do
  plug_nic driver=$driver
  control "a revert leaves XDP blocked on $driver" 'Value of: takes_xdp' attach_xdp_after_a_revert
done
plug_nic driver=gve
control "the advice for one queue is invalid on gve" 'combined 2' one_queue_grows
check "gve: the advice for one queue works" one_queue_grows

plug_nic driver=gve-gqi
check "gve without DQO: the cause is named" says 'does not offer header split.*DQO' 1 \
  setup --port 5000 --apply

plug_nic driver=mlx5-old
factory=$(nic_settings)
check "mlx5 before Linux 6.17: the cause is named" \
  says 'does not offer header split; fix: use a kernel based on Linux 6.17.*the NIC is as it was' 1 setup --port 5000 --apply
check "mlx5 before Linux 6.17: the NIC is as it was" is_unchanged "$factory"

plug_nic driver=mlx5
for flag in 'rx_cqe_compress on' 'rx_striding_rq off'; do
  # shellcheck disable=SC2086
  ethtool --set-priv-flags zc0 $flag
  factory=$(nic_settings)
  check "mlx5 with $flag: the cause is named" says "${flag/ / is }; fix: .*the NIC is as it was" 1 \
    setup --port 5000 --apply
  check "mlx5 with $flag: rx-gro-hw is not left wanted" is_unchanged "$factory"
  check "mlx5 with $flag: the fix runs" follow setup --port 5000 --apply
done
ethtool -X zc0 context new >/dev/null
check "mlx5 with an RSS context: the cause is named" says 'RSS context 1 leads other' 1 setup --port 5000
check "mlx5 with an RSS context: the fix runs" follow setup --port 5000
check "mlx5: after those fixes, the set-up works" says 'Set up queue 3' 0 setup --port 5000 --apply
check "mlx5: too little lockable memory blocks" says 'zcrx.memlock +the area takes 68 MiB' 2 \
  prlimit --memlock=8388608 setpriv --bounding-set -ipc_lock ferrings doctor --require-zcrx
check "mlx5: the limit in that fix is enough" says 'is ready' 0 \
  prlimit --memlock=$((70 << 20)) setpriv --bounding-set -ipc_lock ferrings doctor --require-zcrx --active
