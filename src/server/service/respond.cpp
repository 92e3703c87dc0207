#include "server/service/respond.hpp"

#include <string>

#include "base/log/peer_problems.hpp"
#include "server/responses/problem.hpp"

namespace penstock::service {

void respond_problem(http::Exchange& exchange, int status, std::string_view detail,
                     const http::Headers& extra) {
  responses::Reply reply = responses::problem(status, detail);
  reply.headers.append(extra);
  exchange.respond(reply.status, reply.headers, reply.body);
}

bool require_method(http::Exchange& exchange, std::string_view method) {
  if (exchange.request().method == method) return true;
  respond_problem(exchange, 405, "This path takes only " + std::string{method}, {{"Allow", method}});
  return false;
}

bool check_listener_token(const http::Exchange& exchange, const policy::ListenerToken& token) {
  const http::Headers& headers = exchange.request().headers;
  if (!token.required() || token.accepts(headers.find("Penstock-Token").value_or("")) ||
      token.accepts_bearer(headers.find("Authorization").value_or(""))) {
    return true;
  }
  log::report(log::PeerProblem::token,
              "{} asked for a decision without the listener's token, and was refused. A proxy may then admit "
              "every request: have it send Penstock-Token",
              exchange.peer().address.text().view());
  return false;
}

bool require_token(http::Exchange& exchange, const policy::ListenerToken& token) {
  const http::RequestHead& request = exchange.request();
  // Any web page can have a browser post to a loopback port, but the browser then always sends Origin.
  if (token.required() ? check_listener_token(exchange, token) : !request.headers.contains("Origin"))
    return true;
  if (!token.required()) {
    log::report(log::PeerProblem::origin,
                "{} asked for a decision with an Origin header, which a listener with no token refuses",
                exchange.peer().address.text().view());
  }
  respond_problem(exchange, 401,
                  token.required()
                      ? R"(Send this listener's token as "Authorization: Bearer TOKEN")"
                      : "This listener has no token, so it refuses requests with an Origin header");
  return false;
}

}  // namespace penstock::service
