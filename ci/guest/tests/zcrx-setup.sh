# shellcheck shell=bash
# kernels: 7.3
plug_nic
gtest zcrx_lab_test 'NicSetup.*'

setup() { ferrings zcrx-setup --interface zc0 "$@"; }
is_steered() {
  says 'Total 4 rules' 0 ethtool -n zc0 && says 'TCP over IPv6' 0 ethtool -n zc0 &&
    ethtool -g zc0 | grep -E 'TCP data split:\s+on'
}

factory=$(nic_settings)
check "zcrx-setup prints a plan" says '7. steer tcp6 port 81 to queue 3' 0 setup --port 80,81
check "zcrx-setup refuses a port out of range" says '"65536"' 64 setup --port 65536 --apply
check "zcrx-setup names a missing privilege" says 'CAP_NET_ADMIN; the NIC is as it was' 1 \
  setpriv --bounding-set -net_admin ferrings zcrx-setup -i zc0 --port 80 --apply
check "none of that changed anything" is_unchanged "$factory"

ip route add default via 10.99.0.2
check "zcrx-setup warns of the default route" says 'warning: zc0 carries the default route' 0 \
  setup --port 80 --apply
check "zcrx-setup adds a second port" says '"changes":\["steer tcp4 port 81' 0 \
  setup --port 81 --apply --compact
check "a second apply changes nothing" says 'already set up' 0 setup --port 80,81 --apply
check "ethtool sees the set-up" is_steered
check "zcrx-setup reverts both" says '7. turned rx-ntuple-filter off' 0 setup --revert
check "ethtool sees the factory settings" is_unchanged "$factory"

# Operations.
undone() { says "zcrx.setup +$1" 2 ferrings doctor --require-zcrx; }
doctors_fix() {
  ferrings doctor --compact | grep -o '"id":"zcrx.setup","status":"warn",[^}]*' |
    sed 's/.*"fix":"//; s/".*//'
}
fix_mends_it() {
  local fix
  fix=$(doctors_fix) && echo "$fix" && [[ $fix == *--apply ]] && bash -c "$fix" &&
    says 'queue 3 of zc0 is ready' 0 ferrings doctor --require-zcrx
}

plug_nic link_ms=2000
check "zcrx-setup waits for the carrier at boot" says 'waiting for the carrier of zc0.*Set up queue 3' 0 \
  setup --port 80 --apply

plug_nic driver=bnxt
factory=$(nic_settings)
echo 60000 >/sys/module/zcnic/parameters/link_ms
check "a carrier that does not come back undoes the set-up, and is told in JSON" \
  says '"error":"zc0 has no carrier after 300 ms: fix: check the cable.*the NIC is as it was' 1 \
  setup --port 80 --apply --timeout-ms 300 --compact
check "ethtool sees the settings of before" is_unchanged "$factory"
ip link set zc0 down
check "a link that stays down is named, with its fix" says 'still down.*ip link set dev zc0 up' 1 \
  setup --port 80 --apply --timeout-ms 300

plug_nic driver=fbnic
factory=$(nic_settings)
setup --port 80 --apply >/dev/null
ip link set zc0 down
check "a revert does not trust the empty rule list of a link that is down" \
  says 'ip link set dev zc0 up' 1 setup --revert
ip link set zc0 up
setup --revert >/dev/null
check "and is whole once the link is up" is_unchanged "$factory"

plug_nic driver=gve
setup --port 80,443 --apply >/dev/null
ethtool --reset zc0 all >/dev/null
check "the doctor notices a driver reset" undone 'the set-up was cut short, or undone.*tcp4 port 80'
check "and its fix mends it" fix_mends_it

plug_nic forgetful=1
factory=$(nic_settings)
setup --port 80 --apply >/dev/null
ip link set zc0 down && ip link set zc0 up
check "the doctor notices a link flap" undone 'the set-up was cut short, or undone by a link flap'
check "and its fix mends that" fix_mends_it
setup --revert >/dev/null
check "one revert undoes both set-ups" is_unchanged "$factory"

# A reboot leaves only /var/lib, and gives the kernel a new id.
setup --port 80 --apply >/dev/null
mv /var/lib/ferrings "$TMPDIR/kept"
plug_nic
mv "$TMPDIR/kept" /var/lib/ferrings
check "the doctor notices a reloaded driver" undone 'a reload of the driver has undone'
echo another-boot >"$TMPDIR/boot_id"
mount --bind "$TMPDIR/boot_id" /proc/sys/kernel/random/boot_id
check "the doctor notices a reboot" undone 'a reboot has undone the set-up'
check "it says so without being asked about ZCRX" says 'warn +zcrx.setup' 0 ferrings doctor
check "and its fix mends that too" fix_mends_it
umount /proc/sys/kernel/random/boot_id
