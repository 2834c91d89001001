# Only its headers: the addon binds to the running Node's nghttp2, and other programs link their own.
find_path(NGHTTP2_INCLUDE_DIR nghttp2/nghttp2.h REQUIRED)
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
target_include_directories(transport_http2 SYSTEM PRIVATE ${NGHTTP2_INCLUDE_DIR})
set(http2_layers transport_http2)

ferrings_test(http2_test
  SOURCES http2/test/session_test.cpp
  ALSO_ON_EPOLL Http2Session.*
  LINK ferrings::transport nghttp2)
ferrings_fuzzer(http2 SOURCES http2/test/session_fuzzer.cpp LINK ferrings::transport nghttp2)
