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
set(websocket_layers transport_websocket)
set(websocket_libraries ZLIB::ZLIB)

ferrings_test(websocket_test
  SOURCES websocket/test/session_test.cpp
  ALSO_ON_EPOLL WebSocketQueue.*
  LINK ferrings::transport)
ferrings_fuzzer(websocket SOURCES websocket/test/reader_fuzzer.cpp LINK ferrings::transport)
