# shellcheck shell=bash
# kernels: 7.3
# timeout: 400
plug_nic
node_test node/test/lab/zcrx.test.js
