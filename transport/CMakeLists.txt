ferrings_library(
  SOURCES
    connection.cpp
    connection_close.cpp
    connection_group.cpp
    connection_receive.cpp
    echo_handler.cpp
    http/chunk_line_parser.cpp
    http/fixed_handler.cpp
    http/head_parser.cpp
    http/request.cpp
    http/request_parser.cpp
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
    test/plan_test.cpp
  LINK ferrings::transport)

ferrings_test(http_test
  SOURCES
    http/test/fixed_handler_test.cpp
    http/test/parser_test.cpp
  LINK ferrings::transport)
