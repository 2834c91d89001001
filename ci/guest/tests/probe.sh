# shellcheck shell=bash
# kernels: 6.1 6.12 7.3
gtest nic_test 'OwnNetwork.*'
node_test node/test/lab/kernel.test.js
