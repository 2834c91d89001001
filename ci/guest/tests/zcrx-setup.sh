# shellcheck shell=bash
# kernels: 7.3
plug_nic
gtest zcrx_lab_test 'NicSetup.*'

# The command, judged by ethtool, which shares no code with it.
settings() { ethtool -k zc0 && ethtool -g zc0 && ethtool -x zc0 && ethtool -n zc0; }
setup() { ferrings zcrx-setup --interface zc0 "$@"; }
is_factory() { diff -B <(echo "$factory") <(settings) && [[ -z $(ls -A /run/ferrings) ]]; }
is_steered() {
  says 'Total 4 rules' 0 ethtool -n zc0 && says 'TCP over IPv6' 0 ethtool -n zc0 &&
    ethtool -g zc0 | grep -E 'TCP data split:\s+on'
}

factory=$(settings)
check "zcrx-setup prints a plan" says '7. steer tcp6 port 81 to queue 3' 0 setup --port 80,81
check "zcrx-setup refuses a port out of range" says '"65536"' 64 setup --port 65536 --apply
check "zcrx-setup names a missing privilege" says 'CAP_NET_ADMIN; the NIC is as it was' 1 \
  setpriv --bounding-set -net_admin ferrings zcrx-setup -i zc0 --port 80 --apply
check "none of that changed anything" is_factory

ip route add default via 10.99.0.2
check "zcrx-setup warns of the default route" says 'warning: zc0 carries the default route' 0 \
  setup --port 80 --apply
check "zcrx-setup adds a second port" says '"changes":\["steer tcp4 port 81' 0 \
  setup --port 81 --apply --compact
check "a second apply changes nothing" says 'already set up' 0 setup --port 80,81 --apply
check "ethtool sees the set-up" is_steered
check "zcrx-setup reverts both" says '7. turned rx-ntuple-filter off' 0 setup --revert
check "ethtool sees the factory settings" is_factory
