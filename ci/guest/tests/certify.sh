# shellcheck shell=bash
# kernels: 7.3
# timeout: 600
gtest certify_test 'CopyCounting.*'
plug_nic
node_test certify/test/lab.test.js
