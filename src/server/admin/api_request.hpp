#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "io/http/exchange.hpp"
#include "limits/ledger/ledger.hpp"
#include "server/admin/long_body.hpp"

namespace penstock::admin {

/// A request to the admin API, whether it came over HTTP or from the command line.
struct ApiRequest {
  /// Throws std::invalid_argument for a malformed escape.
  ApiRequest(std::string_view request_method, std::string_view target, std::string_view request_body = {});

  /// Whether the request has this method and path. In `pattern`, `*` matches any one segment.
  bool is(std::string_view wanted_method, std::string_view pattern) const;
  std::optional<std::string> parameter(std::string_view name) const;
  /// Throws std::invalid_argument for any other parameter, so that a typo never widens a query.
  void allow_parameters(std::initializer_list<std::string_view> names) const;

  std::string method;
  std::vector<std::string> path;  ///< Its segments, decoded.
  std::string query;
  std::string body;
};

/// What a request changed, for the audit list. It must hold no secret.
struct Change {
  std::string action;
  std::string target;           ///< Such as `tenant:acme`.
  std::string before = "null";  ///< JSON. Of two objects, the list keeps the members that differ.
  std::string after = "null";
};

struct Response {
  int status = 200;
  std::string_view type = "application/json";
  std::string body;
  std::optional<bool> replicated{};  ///< Sent as `Penstock-Replicated`.
  std::optional<Change> change{};    ///< Without it, a change is listed by its method and path.
  std::string file_name{};           ///< Makes it a download. It must need no escape.
  BodySource rest{};                 ///< If set, what follows `body`.
};

/// Makes the response to a change say whether a replica has it: in a header, and in a body that is a JSON
/// object.
Response with_replicated(Response response, std::optional<bool> replicated);

/// `response`, for a request that made this change.
inline Response with_change(Response response, Change change) {
  response.change = std::move(change);
  return response;
}

using Respond = std::function<void(const Response&)>;

/// Gives a draft of the change's audit entry, to be stored in the same write as the change.
using DraftEntry = std::function<ledger::RecordChange(const Change&)>;

/// Thrown to end a request with this status. A std::invalid_argument ends it with 400.
struct ApiError : std::runtime_error {
  ApiError(int code, const std::string& detail) : std::runtime_error(detail), status(code) {}
  int status;
};

Response problem(int status, std::string_view detail);

/// Runs `work`, and responds with a problem document if it throws.
void respond_on_error(const Respond& respond, const std::function<void()>& work);

/// A reply from the ledger that goes on to `next(value)`, or responds 503 if the store failed.
template <class Value, class Next>
ledger::Reply<Value> then(Respond respond, Next next) {
  return [respond = std::move(respond), next = std::move(next)](ledger::Result<Value> result) {
    respond_on_error(respond, [&] {
      if (!result.error.empty()) throw ApiError{503, "The store failed: " + result.error};
      next(result.value);
    });
  };
}

/// Keeps the exchange open until the result is called or destroyed.
Respond responder(http::Exchange& exchange);

}  // namespace penstock::admin
