# shellcheck shell=bash
# kernels: 7.3
# timeout: 600
load_stacking_modules
plug_nic driver=mlx5
node_test certify/test/lab-topologies.test.js
