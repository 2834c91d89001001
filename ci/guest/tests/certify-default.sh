# shellcheck shell=bash
# kernels: 6.1
# A kernel without bundles or tcx can still certify the default path, and the certificate says how.
export FERRINGS_PEER_TOKEN=the-secret-of-this-test
ip -batch - <<EOF
netns add far
link add near type veth peer name far netns far
address add 10.97.0.1/24 dev near
link set near up
EOF
ip -netns far -batch - <<EOF
address add 10.97.0.2/24 dev far
link set lo up
link set far up
EOF
ip netns exec far ferrings peer --listen 10.97.0.2:9470 >"$TMPDIR/peer.log" 2>&1 &
trap 'kill $!; ip netns delete far' EXIT
until grep -qs listening "$TMPDIR/peer.log" && ip link show near | grep -q 'state UP'; do
  kill -0 $!
  sleep 0.2
done

# certifies STATUS TEXT: the run exits with that status, and prints that text.
certifies() {
  local status=0
  ferrings certify -i near --peer 10.97.0.2:9470 --profile default --allow-virtual --mib 2 \
    --report-dir "$TMPDIR/reports" >"$TMPDIR/certify.log" 2>&1 || status=$?
  cat "$TMPDIR/certify.log"
  ((status == $1)) && grep -q "$2" "$TMPDIR/certify.log"
}
check "a missing feature blocks the default profile" certifies 2 'FERRINGS_DISABLE=recv-bundle'
FERRINGS_DISABLE=recv-bundle check "a feature that is left out is in the headline" \
  certifies 0 '^CERTIFIED .*without recv-bundle'
