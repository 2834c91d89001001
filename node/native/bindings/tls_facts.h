#pragma once

#include <string>
#include <vector>

#include "ferrings/node/native/bridge/protocol.h"
#include "ferrings/transport/tls/session.h"

namespace ferrings::addon {

// What a program may ask of a handshake, as strings of bytes. Certificates are in DER.
std::vector<std::string> tls_fact(const tls::Session& session, TlsFact fact);

}  // namespace ferrings::addon
