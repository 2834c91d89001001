# shellcheck shell=bash
# kernels: 6.1 6.12 7.3
# Real traffic in every mode. What a kernel lacks, the plan has to do without.
gtest transport_test 'Modes/*:RoundTrip.*:ThreadedServer.Frees*:ThreadedServer.Reports*'
