# shellcheck shell=bash
# kernels: 6.1
# timeout: 600
# The oldest kernel sends the most file requests through its worker threads.
gtest files_test
node_test node/test/files-read.test.js
node_test node/test/files-handle.test.js
node_test node/test/files-send.test.js 'socket.sendFile .tcp.'
