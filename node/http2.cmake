target_sources(node_handlers PRIVATE native/handlers/http2_handler.cpp)
target_link_libraries(node_handlers PUBLIC ${CMAKE_DL_LIBS})
