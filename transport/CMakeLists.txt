ferrings_library(
  SOURCES
    bulk_receiver.cpp
    connection.cpp
    connection_close.cpp
    connection_group.cpp
    connection_receive.cpp
    echo_handler.cpp
    files/file_piece.cpp
    files/file_queue.cpp
    files/file_reader.cpp
    http/chunk_line_parser.cpp
    http/engine.cpp
    http/fixed_handler.cpp
    http/head_parser.cpp
    http/request.cpp
    http/request_parser.cpp
    http/session.cpp
    http/wire.cpp
    listener.cpp
    loop.cpp
    outbox.cpp
    plan.cpp
    provided_buffers.cpp
    ring_queue.cpp
    ring_resources.cpp
    round_trip.cpp
    send_pool.cpp
    sender.cpp
    server.cpp
    sockets.cpp
    threaded_driver.cpp
  PUBLIC ferrings::probe
  PRIVATE fmt::fmt)

ferrings_test(transport_test
  SOURCES
    test/connection_test.cpp
    test/plan_test.cpp
    test/property_test.cpp
    test/scripted_kernel.cpp
    test/threaded_server_test.cpp
  LINK ferrings::transport)

ferrings_test(files_test SOURCES files/test/files_test.cpp LINK ferrings::transport)

ferrings_test(http_test
  SOURCES
    http/test/engine_test.cpp
    http/test/fixed_handler_test.cpp
    http/test/parser_test.cpp
  LINK ferrings::transport)
# Apart from the others, since it replaces operator new.
ferrings_test(http_allocation_test SOURCES http/test/allocation_test.cpp LINK ferrings::transport)

ferrings_fuzzer(http SOURCES http/test/parser_fuzzer.cpp LINK ferrings::transport)
