target_sources(node_handlers PRIVATE
  native/handlers/websocket_handler.cpp native/handlers/websocket_relay.cpp)
target_sources(node_bindings PRIVATE native/bindings/websocket_binding.cpp)
