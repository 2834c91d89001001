pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf zlib)
find_path(BPF_INCLUDE_DIR bpf/bpf_helpers.h REQUIRED)
find_library(BPF_LIBRARY NAMES libbpf.a bpf REQUIRED)
find_library(SODIUM_LIBRARY NAMES libsodium.a sodium REQUIRED)
find_program(BPF_COMPILER NAMES clang-19 clang clang-14 REQUIRED)

# The BPF programs are compiled once and carried inside the binary. They read no kernel structure,
# so the one object runs on every kernel.
set(probes "${CMAKE_CURRENT_BINARY_DIR}/probes")
if(CMAKE_COMPILE_WARNING_AS_ERROR)
  set(bpf_warnings_are_errors -Werror)
endif()
add_custom_command(OUTPUT "${probes}_object.cpp"
  COMMAND ${BPF_COMPILER} -target bpf -O2 -g -Wall ${bpf_warnings_are_errors}
    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=." -fdebug-compilation-dir=.
    -nostdlibinc "-idirafter${BPF_INCLUDE_DIR}" -idirafter/usr/include
    "-idirafter/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}"
    -c "${CMAKE_CURRENT_SOURCE_DIR}/evidence/probes.bpf.c" -o "${probes}.o"
  COMMAND ${CMAKE_COMMAND} "-DINPUT=${probes}.o" "-DOUTPUT=${probes}_object.cpp"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/evidence/embed.cmake"
  DEPENDS evidence/probes.bpf.c evidence/counters.h evidence/embed.cmake
  VERBATIM)

ferrings_library(
  SOURCES
    claim.cpp
    evidence/probes.cpp
    fingerprint.cpp
    measure.cpp
    peer/client.cpp
    peer/limits.cpp
    peer/messages.cpp
    peer/server.cpp
    peer/token.cpp
    preflight.cpp
    run.cpp
    signature.cpp
    smoke/servers.cpp
    smoke/smoke.cpp
    stages.cpp
    temporary_setup.cpp
    traffic/dialer.cpp
    traffic/receiver.cpp
    traffic/stream.cpp
    verdict.cpp
    "${probes}_object.cpp"
  PUBLIC ferrings::zcrx
  PRIVATE fmt::fmt ${BPF_LIBRARY} ${SODIUM_LIBRARY} PkgConfig::libelf)

ferrings_test(certify_test
  SOURCES test/peer_test.cpp test/probes_test.cpp test/verdict_test.cpp
  LINK ferrings::certify)

ferrings_fuzzer(peer SOURCES test/message_fuzzer.cpp LINK ferrings::certify)
