# shellcheck shell=bash
# kernels: 7.3
# timeout: 600
plug_nic
gtest zcrx_lab_test 'Receive.*'
