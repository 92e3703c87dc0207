#include "server/process/counting_options.hpp"

#include "server/process/server.hpp"
#include "server/responses/identity_headers.hpp"

namespace penstock::process {

http::ServerOptions counting_options(Server& server, std::string_view name) {
  http::ServerOptions options{.id_header = responses::request_id_header};
  if (!server.is_observed()) return options;  // No one could read the counts.
  options.on_response = [&counts = server.telemetry().add_response_counts(), name](
                            int status, const http::Attribution& told, net::Millis duration) {
    counts.count({told.route.empty() ? name : told.route, status, told.cause, duration, told.upstream,
                  told.upstream_time});
  };
  return options;
}

}  // namespace penstock::process
