# The words that every layer shares.
ferrings_layer(transport_plan
  EXPOSES counters.h options.h plan.h
  SOURCES plan.cpp
  SEES ferrings::probe)
ferrings_layer(transport_loop
  EXPOSES loop
  SOURCES loop/backend.cpp loop/loop.cpp
  SEES transport_plan)
ferrings_layer(transport_epoll
  EXPOSES epoll
  SOURCES epoll/epoll_backend.cpp epoll/file_workers.cpp epoll/poller.cpp
  SEES transport_loop)
ferrings_layer(transport_uring
  EXPOSES uring
  SOURCES
    uring/provided_buffers.cpp
    uring/ring_backend.cpp
    uring/ring_files.cpp
    uring/ring_queue.cpp
    uring/ring_resources.cpp
  SEES transport_epoll)
# It sees neither backend.
ferrings_layer(transport_stream
  EXPOSES stream
  SOURCES
    stream/bulk_receiver.cpp
    stream/connection.cpp
    stream/connection_close.cpp
    stream/connection_group.cpp
    stream/connection_receive.cpp
    stream/connection_send.cpp
    stream/file_sender.cpp
    stream/listener.cpp
    stream/outbox.cpp
    stream/send_pool.cpp
    stream/sender.cpp
    stream/sockets.cpp
  SEES transport_loop)
# Whoever uses it brings OpenSSL: the addon gets Node's, and others link ferrings::tls.
ferrings_layer(transport_tls
  EXPOSES tls
  SOURCES
    tls/acceptor.cpp
    tls/identity.cpp
    tls/layer.cpp
    tls/layer_receive.cpp
    tls/layer_send.cpp
    tls/session.cpp
  SEES transport_stream)
ferrings_layer(transport_http
  EXPOSES http
  SOURCES
    http/engine.cpp
    http/parser/chunk_line_parser.cpp
    http/parser/head_parser.cpp
    http/parser/request.cpp
    http/parser/request_parser.cpp
    http/router.cpp
    http/session.cpp
    http/wire.cpp
  SEES transport_stream)
# Likewise for nghttp2, and ferrings::http2.
ferrings_layer(transport_http2
  EXPOSES http2
  SOURCES
    http2/flood_guard.cpp
    http2/library.cpp
    http2/request_text.cpp
    http2/response_fields.cpp
    http2/session.cpp
    http2/session_receive.cpp
    http2/session_send.cpp
  SEES transport_http)
ferrings_layer(transport_websocket
  EXPOSES websocket
  SOURCES
    websocket/deflate.cpp
    websocket/frame.cpp
    websocket/publication.cpp
    websocket/queued_stream.cpp
    websocket/reader.cpp
    websocket/session.cpp
    websocket/utf8.cpp
  SEES transport_stream ZLIB::ZLIB)
ferrings_layer(transport_files
  EXPOSES files
  SOURCES files/file_queue.cpp files/file_reader.cpp
  SEES transport_uring)

ferrings_library(
  SOURCES backends.cpp echo_handler.cpp round_trip.cpp server.cpp threaded_driver.cpp
  LAYERS
    transport_plan
    transport_loop
    transport_epoll
    transport_uring
    transport_stream
    transport_tls
    transport_http
    transport_http2
    transport_websocket
    transport_files
  PUBLIC ferrings::probe
  PRIVATE fmt::fmt ZLIB::ZLIB)

ferrings_test(transport_test
  SOURCES
    test/connection_test.cpp
    test/plan_test.cpp
    test/property_test.cpp
    test/scripted_backend.cpp
    test/threaded_server_test.cpp
  ALSO_ON_EPOLL ThreadedServer.Frees*:ThreadedServer.Sleeps*
  LINK ferrings::transport)

ferrings_test(tls_test
  SOURCES tls/test/tls_test.cpp
  ALSO_ON_EPOLL Tls.*
  LINK ferrings::transport ferrings::tls)

ferrings_test(files_test
  SOURCES files/test/files_test.cpp
  ALSO_ON_EPOLL Files.*
  LINK ferrings::transport)

ferrings_test(http_test
  SOURCES
    http/test/engine_test.cpp
    http/test/fixed_server_test.cpp
    http/test/parser_test.cpp
  ALSO_ON_EPOLL -HttpParser*
  LINK ferrings::transport)
# Apart from the others, since it replaces operator new.
ferrings_test(http_allocation_test SOURCES http/test/allocation_test.cpp LINK ferrings::transport)

ferrings_test(http2_test
  SOURCES http2/test/session_test.cpp
  ALSO_ON_EPOLL Http2Session.*
  LINK ferrings::transport ferrings::http2)

ferrings_test(websocket_test
  SOURCES websocket/test/session_test.cpp
  ALSO_ON_EPOLL WebSocketQueue.*
  LINK ferrings::transport)

ferrings_fuzzer(http SOURCES http/test/parser_fuzzer.cpp LINK ferrings::transport)
ferrings_fuzzer(router SOURCES http/test/router_fuzzer.cpp LINK ferrings::transport)
# The prebuilt targets have only nghttp2's headers.
if(TARGET ferrings::http2)
  ferrings_fuzzer(http2
    SOURCES http2/test/session_fuzzer.cpp LINK ferrings::transport ferrings::http2)
endif()
ferrings_fuzzer(websocket SOURCES websocket/test/reader_fuzzer.cpp LINK ferrings::transport)
