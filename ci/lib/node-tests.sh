# shellcheck shell=bash
# Which of the Node tests are about sockets, and how tests are run.

# These take their backend from FERRINGS_BACKEND, and assert that they ran on it.
# shellcheck disable=SC2034 # For the scripts that source this.
SOCKET_TESTS=(
  node/test/{buffers,closing,data,facade,files-send,https,idle-timeout,net,net-*}.test.js
  node/test/{process,raw-servers,real-software,request-bodies,restart,tls,transport,waiting}.test.js
  node/test/{http-*,http2*,one-port,register*,static,tls-*,ws*}.test.js
)
TEST_FLAGS=(--test --test-concurrency=1 --test-timeout=600000 --test-reporter=spec)
