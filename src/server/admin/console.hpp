#pragma once

#include "server/admin/api_request.hpp"

namespace penstock::admin {

/// The console's page, or one of its styles or scripts, if the request asks for one. They hold no data.
std::optional<Response> console_file(const ApiRequest& request);

}  // namespace penstock::admin
