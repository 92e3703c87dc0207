#include "server/service/grpc.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string>

#include "base/log/peer_problems.hpp"
#include "server/responses/text.hpp"
#include "server/telemetry/cause.hpp"

namespace penstock::service::grpc {
namespace {

void begin_response(http::Exchange& exchange) {
  static const http::ResponseHead head{.headers = {{"content-type", "application/grpc"}}};
  exchange.begin(head);
}

}  // namespace

bool is_call(const http::RequestHead& request) {
  const std::string_view type = request.headers.find("content-type").value_or("");
  return request.method == "POST" && (type == "application/grpc" || type == "application/grpc+proto");
}

Frame read_frame(std::string_view body) {
  if (body.size() < prefix_bytes) return {Code::internal, "the call has no whole message"};
  if (body.front() != 0) return {Code::unimplemented, "compressed messages are not accepted"};
  std::uint32_t length = 0;
  std::memcpy(&length, &body[1], sizeof length);
  body.remove_prefix(prefix_bytes);
  if (ntohl(length) != body.size()) return {Code::internal, "the call must have one whole message"};
  return {Code::ok, body};
}

void reply(http::Exchange& exchange, std::string_view message) {
  static const http::Headers success{{"grpc-status", "0"}};
  std::array<char, prefix_bytes> prefix{};
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(message.size()));
  std::memcpy(&prefix[1], &length, sizeof length);
  begin_response(exchange);
  exchange.write({prefix.data(), prefix.size()});
  exchange.write(message);
  exchange.end(success);
}

void fail(http::Exchange& exchange, Code code, std::string_view cause) {
  // A cause may quote the request, and clients bound the size of trailers.
  constexpr std::size_t longest_cause = 512;
  // A missing token has been reported as such.
  if (code != Code::unauthenticated) {
    log::report(log::PeerProblem::grpc_call,
                "a gRPC call from {} failed, and by default Envoy then admits: {}",
                exchange.peer().address.text().view(), cause.substr(0, longest_cause));
  }
  exchange.attribution().cause =
      code == Code::unauthenticated ? telemetry::cause::unauthorized : telemetry::cause::invalid;
  begin_response(exchange);
  exchange.end({{"grpc-status", std::to_string(static_cast<int>(code))},
                {"grpc-message", responses::percent_encoded(cause.substr(0, longest_cause))}});
}

}  // namespace penstock::service::grpc
