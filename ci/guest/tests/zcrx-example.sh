# shellcheck shell=bash
# kernels: 7.3
# needs: example
plug_nic driver=mlx5
check "the example names what is missing" says 'fix: ferrings zcrx-setup' 1 "${out:?}/store" zc0 5000
ferrings zcrx-setup -i zc0 --port 5000 --apply >/dev/null

# The reader of its output starts late, so that every lease is out for a while.
stores_a_stream() {
  head -c 48M /dev/urandom >"$TMPDIR/sent"
  "$out/store" zc0 5000 2>"$TMPDIR/store.log" | { sleep 8 && cat >"$TMPDIR/stored"; } &
  until grep -qs listening "$TMPDIR/store.log"; do kill -0 $! && sleep 0.1 || return; done
  in_peer bash -c "cat '$TMPDIR/sent' >/dev/tcp/10.99.0.1/5000" && wait $! &&
    cmp "$TMPDIR/sent" "$TMPDIR/stored" && grep -E '^[1-9][0-9]{6,} bytes were written from' "$TMPDIR/store.log"
}
check "the example stores 48 MiB from the NIC's pages" stores_a_stream
rm -f "$TMPDIR"/{sent,stored}
