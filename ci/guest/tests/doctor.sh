# shellcheck shell=bash
# kernels: 6.1 6.12 7.3
# The doctor against causes that only a guest may set up, and on kernels that lack features.

cp "$(command -v ferrings)" /run/ferrings-copy
as_user() { setpriv --reuid 1000 --regid 1000 --groups "$1" /run/ferrings-copy "${@:2}"; }
without_memlock() (ulimit -l 0 && as_user 1000 doctor)

gtest probe_test 'Probe.Proves*:Probe.ARegistration*:Probe.WorksUnprivileged*'
check "the host is ready and nothing is broken" says 'Gate +met' 0 \
  ferrings doctor --require ready,kernel.backports,kernel.version,host.seccomp
check "a filter is named" says 'fail +host.seccomp' 2 \
  build/test/deny-io-uring enter EPERM ferrings doctor --require-ready
check "no memlock is named" says '(warn|fail) +host.memlock' 0 without_memlock

case $FERRINGS_LAB in
  6.1)
    check "Debian's base comes from uname -v" says "6\.1\.[1-9][0-9]*: from Debian" 0 \
      ferrings advisories
    check "bundles are missing" says 'Missing .*recv-bundle' 2 ferrings doctor --require recv-bundle
    ;;
  6.12)
    check "bundles work" says 'Gate +met' 0 \
      ferrings doctor --require recv-bundle,incremental-buffers,socket-commands,napi-busy-poll
    check "ZCRX is missing" says 'Missing +zcrx' 2 ferrings doctor --require feature.zcrx
    ;;
  7.3)
    check "a user sees that the kernel has ZCRX" says 'Gate +met' 0 \
      as_user 1000 doctor --require feature.zcrx
    plug_nic
    zcrx=(ferrings doctor --require-zcrx --interface zc0 --rx-queue 3 --active)
    check "a NIC that is not set up is blocked" says 'fail +zcrx.header-split' 2 "${zcrx[@]}"
    ferrings zcrx-setup --interface zc0 --port 5000 --apply
    check "and then it is ready" says 'Gate +met' 0 "${zcrx[@]}" --require zcrx.registration
    ferrings zcrx-setup --interface zc0 --revert
    ;;
esac

if [[ -e /proc/sys/kernel/io_uring_disabled ]]; then
  echo 2 >/proc/sys/kernel/io_uring_disabled
  check "the sysctl at 2" says 'fail +host.sysctl' 2 ferrings doctor --require-ready
  echo 1 >/proc/sys/kernel/io_uring_disabled
  check "the sysctl at 1, as root" says 'warn +host.sysctl' 0 ferrings doctor --require-ready
  check "the sysctl at 1, as a user" says 'fail +host.sysctl' 2 as_user 1000 doctor --require-ready
  echo 77 >/proc/sys/kernel/io_uring_group
  check "outside the group" says 'fail +host.io-uring-group' 2 as_user 1000 doctor --require-ready
  check "inside the group" says 'Gate +met' 0 as_user 77 doctor --require ready,host.io-uring-group
  echo 0 >/proc/sys/kernel/io_uring_disabled
  echo -1 >/proc/sys/kernel/io_uring_group
fi
