find_path(NODE_ADDON_API_DIR napi.h REQUIRED NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  PATHS "${PROJECT_SOURCE_DIR}/node_modules/node-addon-api")
find_path(NODE_API_DIR node_api.h REQUIRED NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  PATHS "${PROJECT_SOURCE_DIR}/node_modules/node-api-headers/include")
find_path(UV_INCLUDE_DIR uv.h REQUIRED)

# Node itself provides the Node-API and libuv symbols when it loads the addon.
add_library(node_api INTERFACE)
target_include_directories(node_api SYSTEM INTERFACE
  ${NODE_ADDON_API_DIR} ${NODE_API_DIR} ${UV_INCLUDE_DIR})
target_compile_definitions(node_api INTERFACE
  NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)

# The first two run on the loop's thread, and so never see Node-API.
ferrings_layer(node_bridge
  EXPOSES native/bridge
  SOURCES native/bridge/bridge.cpp native/bridge/http_steps.cpp native/bridge/peer.cpp
  SEES ferrings::transport)
ferrings_layer(node_handlers
  EXPOSES native/handlers
  SOURCES
    native/handlers/http2_handler.cpp
    native/handlers/http_handler.cpp
    native/handlers/stream_handler.cpp
    native/handlers/tls_handler.cpp
    native/handlers/websocket_handler.cpp
    native/handlers/websocket_relay.cpp
  SEES node_bridge)
ferrings_layer(node_driver
  EXPOSES native/driver
  SOURCES
    native/driver/batch.cpp
    native/driver/inline_driver.cpp
    native/driver/js_port.cpp
    native/driver/threaded_driver.cpp
  SEES node_bridge node_api)
ferrings_layer(node_bindings
  EXPOSES native/bindings
  SOURCES
    native/bindings/addon.cpp
    native/bindings/endpoint.cpp
    native/bindings/file_binding.cpp
    native/bindings/http_settings.cpp
    native/bindings/loop_binding.cpp
    native/bindings/settings.cpp
    native/bindings/tls_binding.cpp
    native/bindings/tls_facts.cpp
    native/bindings/values.cpp
    native/bindings/websocket_binding.cpp
    native/bindings/zcrx.cpp
  SEES node_driver node_handlers ferrings::zcrx)

add_library(ferrings_addon MODULE)
target_link_libraries(ferrings_addon PRIVATE
  node_bridge node_handlers node_driver node_bindings ${CMAKE_DL_LIBS})
# nodelete: libuv calls back into the addon to finish closing handles after a worker has unloaded it.
# lazy: a Node that lacks OpenSSL 3 or nghttp2 must still load it.
target_link_options(ferrings_addon PRIVATE
  LINKER:-z,nodelete LINKER:-z,lazy LINKER:--exclude-libs,ALL)
set_target_properties(ferrings_addon PROPERTIES
  OUTPUT_NAME ferrings PREFIX "" SUFFIX .node LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# The component "npm" is one folder of the package's prebuilds/.
install(TARGETS ferrings_addon ferrings_cli DESTINATION . COMPONENT npm EXCLUDE_FROM_ALL)
