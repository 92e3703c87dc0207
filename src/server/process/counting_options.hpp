#pragma once

#include <string_view>

#include "io/http/server.hpp"

namespace penstock::process {

class Server;

/// For an HTTP listener whose responses have ids and are counted. Those with no route count under `name`,
/// which is static text.
http::ServerOptions counting_options(Server& server, std::string_view name);

}  // namespace penstock::process
