# cmake -DINPUT=probes.o -DOUTPUT=probes_object.cpp -P embed.cmake
file(READ "${INPUT}" bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE "${OUTPUT}" "#include <span>
namespace ferrings::certify {
std::span<const unsigned char> probes_object() {
  alignas(8) static constexpr unsigned char kBytes[] = {${bytes}};
  return kBytes;
}
}
")
