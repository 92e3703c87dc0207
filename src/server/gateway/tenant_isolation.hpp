#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>

#include "base/text/edit.hpp"
#include "io/http/body.hpp"
#include "io/http/message.hpp"
#include "llm/api.hpp"
#include "llm/response_ids.hpp"
#include "policy/rules/upstream.hpp"
#include "server/admission/admission.hpp"

// Tenants share the operator's account at a provider, and with it all that the provider stores.
//
// So a client never sees the provider's id of a response. It gets a sealed id: the provider's, encrypted for
// its tenant, after a mark of the upstream that has the response. Nothing is remembered for each response.
// An id that is not sealed passes as it is, since only someone who could call the provider can have one.
namespace penstock::gateway {

struct Context;

/// Whether the response with this sealed id is at `upstream` or one of its fallbacks.
bool has_response(const policy::Upstream& upstream, std::string_view sealed_id);

/// The `previous_response_id` of a request to the Responses API, if it is sealed.
std::optional<text::Edit> find_sealed_id(const http::RequestHead& head, const std::string& body);

/// Keeps one request to a provider within what its tenant has stored there.
class TenantIsolation {
 public:
  explicit TenantIsolation(Context& context) : context_(context) {}

  /// For an endpoint that Penstock does not know: refuses a request for objects that all tenants would share.
  std::optional<admission::Rejection> check_shared_objects() const;
  /// For any other: reads the id of the response that the request names, and refuses another tenant's.
  std::optional<admission::Rejection> unseal(llm::Endpoint endpoint);
  /// Given those of the route's upstream (0) and its fallbacks that the request may not use, returns them
  /// with any that do not have its response.
  std::bitset<64> bar_other_accounts(std::bitset<64> barred, llm::Endpoint endpoint) const;
  /// Puts the provider's id back, for one attempt. Returns the body to send: `body`, or an edited copy in
  /// `copy`.
  const http::Body* put_id_back(std::string& target, const http::Body* body,
                                std::optional<http::Body>& copy) const;

  /// Edits the head to match what `on_body` will pass on.
  void on_head(http::ResponseHead& head, llm::Endpoint endpoint);
  /// The bytes to pass on, valid until the next call.
  std::string_view on_body(std::string_view bytes, bool last) {
    return rewriter_ ? rewriter_->read(bytes, last) : bytes;
  }

 private:
  const policy::Upstream& routed_upstream() const;

  Context& context_;
  std::string named_id_;  ///< Of the response that the request names, as the client wrote it. May be empty.
  std::string providers_id_;
  std::optional<text::Edit> body_edit_;
  std::optional<llm::ResponseIdRewriter> rewriter_;
};

}  // namespace penstock::gateway
