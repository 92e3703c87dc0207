#include "server/gateway/tenant_isolation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text/ascii.hpp"
#include "io/http/url.hpp"
#include "llm/inflater.hpp"
#include "policy/identity/base64.hpp"
#include "policy/rules/canonical.hpp"
#include "policy/rules/credentials.hpp"
#include "server/gateway/context.hpp"
#include "server/gateway/id_secrets.hpp"

namespace penstock::gateway {
namespace {

/// A sealed id is this, the origin's mark, and the encrypted id in base64url. Some clients look for `resp_`.
constexpr std::string_view sealed_prefix = "resp_ps_";
constexpr std::size_t origin_mark_size = 8;

/// The path segments under which providers list, give out or delete what an account has stored. `completions`
/// and `responses` count only at an endpoint that Penstock does not know, such as the list of them.
constexpr std::array<std::string_view, 21> stored_collections{
    "agents",      "assistants",    "batches",   "cachedcontents", "chatkit", "completions",
    "containers",  "conversations", "corpora",   "evals",          "files",   "filesearchstores",
    "fine_tuning", "interactions",  "responses", "sessions",       "skills",  "threads",
    "uploads",     "vector_stores", "videos"};

const policy::Upstream& service_at(const policy::Upstream& first, std::size_t index) {
  return index == 0 ? first : first.fallbacks[index - 1];
}

/// Names an upstream (0) or one of its fallbacks, in a way that outlasts a change of its key or address.
std::string origin_mark(const policy::Upstream& first, std::size_t index) {
  const std::string& name = service_at(first, index).name;
  const std::string origin = fmt::format("{} {}", name == first.name ? index : 0, name);
  return policy::to_hex(policy::digest_of(origin)).substr(0, origin_mark_size);
}

std::string_view mark_in(std::string_view sealed_id) {
  return sealed_id.substr(sealed_prefix.size(), origin_mark_size);
}

const policy::Upstream* origin_of(const policy::Upstream& first, std::string_view sealed_id) {
  for (std::size_t i = 0; sealed_id.starts_with(sealed_prefix) && i <= first.fallbacks.size(); ++i) {
    if (origin_mark(first, i) == mark_in(sealed_id)) return &service_at(first, i);
  }
  return nullptr;
}

auto account_of(const policy::Upstream& upstream) {
  return std::tie(upstream.url, upstream.api_key, upstream.key_file);
}

std::string_view collection_in(std::string_view lower_case_path) {
  while (!lower_case_path.empty()) {
    const std::string_view segment = text::take_until(lower_case_path, '/');
    const auto* found = std::ranges::find(stored_collections, segment.substr(0, segment.find_first_of(":;")));
    if (found != stored_collections.end()) return *found;
  }
  return {};
}

}  // namespace

bool has_response(const policy::Upstream& upstream, std::string_view sealed_id) {
  return origin_of(upstream, sealed_id) != nullptr;
}

std::optional<text::Edit> find_sealed_id(const http::RequestHead& head, const std::string& body) {
  if (head.path().find("/responses") == std::string_view::npos ||
      body.find(sealed_prefix) == std::string::npos)
    return std::nullopt;
  auto found = llm::find_previous_response_id(body, body.capacity() - body.size());
  if (found && !found->text.starts_with(sealed_prefix)) found.reset();
  return found;
}

const policy::Upstream& TenantIsolation::routed_upstream() const {
  return context_.config->policy().upstreams[*context_.route->upstream];
}

std::optional<admission::Rejection> TenantIsolation::unseal(llm::Endpoint endpoint) {
  const bool is_in_path = endpoint == llm::Endpoint::stored_response;
  if (is_in_path) {
    named_id_ = llm::response_id_in(context_.exchange->request().path());
  } else if (context_.sealed_id) {
    named_id_ = context_.sealed_id->text;
  }
  std::optional<std::string> id;
  if (named_id_.starts_with(sealed_prefix) && named_id_.size() > sealed_prefix.size() + origin_mark_size) {
    const auto bytes = identity::decode_base64url(named_id_.substr(sealed_prefix.size() + origin_mark_size));
    id = context_.worker.id_secrets.decrypt(bytes.value_or(""),
                                            std::string{mark_in(named_id_)} + context_.tenant);
  }
  if (id) {
    providers_id_ = *id;
    if (!is_in_path) body_edit_ = {context_.sealed_id->offset, context_.sealed_id->length, *id};
    return std::nullopt;
  }
  // An upstream that is not isolated may be another Penstock, which sealed the id.
  const bool is_refused = named_id_.starts_with(sealed_prefix) && routed_upstream().isolates_tenants;
  providers_id_ = named_id_;
  if (!is_refused) return std::nullopt;
  if (is_in_path) return {{404, "You have no response with this id.", "not_found"}};
  return {{400, "You have no response with the id in previous_response_id.", "previous_response_not_found"}};
}

std::optional<admission::Rejection> TenantIsolation::check_shared_objects() const {
  const policy::Upstream& upstream = routed_upstream();
  // Without a key of the operator's, each client brings its own account.
  if (context_.tenant.empty() || !upstream.has_key() || !upstream.isolates_tenants) return std::nullopt;
  std::string path;
  policy::append_decoded(path, std::string_view{context_.target}.substr(0, context_.target.find('?')), false);
  const std::string_view collection = collection_in(text::to_lower(path));
  if (collection.empty()) return std::nullopt;
  // A route for these paths is there for the calls, and says nothing about sharing.
  const bool takes_calls = collection == "completions" || collection == "responses";
  if (!takes_calls && collection == collection_in(text::to_lower(context_.route->path))) return std::nullopt;
  return {{403,
           fmt::format(
               "What is stored under /{} would be open to every tenant. To allow that, the operator can {}.",
               collection, takes_calls ? "set isolate_tenants: false" : "give this path a route of its own"),
           "shared_endpoint"}};
}

std::bitset<64> TenantIsolation::bar_other_accounts(std::bitset<64> barred, llm::Endpoint endpoint) const {
  const policy::Upstream& first = routed_upstream();
  const policy::Upstream* origin = origin_of(first, named_id_);
  if (origin == nullptr) return barred;
  std::bitset<64> usable;
  for (std::size_t i = 0; i <= first.fallbacks.size(); ++i)
    usable[i] = account_of(service_at(first, i)) == account_of(*origin);
  // The rules on models hold for a call that continues a response.
  if (is_metered(endpoint)) usable &= ~barred;
  return usable.any() ? ~usable : barred;
}

const http::Body* TenantIsolation::put_id_back(std::string& target, const http::Body* body,
                                               std::optional<http::Body>& copy) const {
  if (body_edit_ && body != nullptr) {
    copy.emplace(*body).add(*body_edit_);
    return &*copy;
  }
  if (const auto found = named_id_ == providers_id_ ? std::string::npos : target.find(named_id_);
      found != std::string::npos)
    target.replace(found, named_id_.size(), http::percent_encode(providers_id_));
  return body;
}

void TenantIsolation::on_head(http::ResponseHead& head, llm::Endpoint endpoint) {
  if (endpoint != llm::Endpoint::responses && endpoint != llm::Endpoint::stored_response) return;
  const policy::Upstream& first = routed_upstream();
  const bool is_readable =
      llm::coding_of(head.headers.find("content-encoding").value_or("")) == llm::Coding::identity;
  if (!first.isolates_tenants || head.status / 100 != 2 || head.status == 204 || !is_readable) return;
  head.content_length.reset();
  const std::size_t index = context_.upstream == &first
                                ? 0
                                : 1 + static_cast<std::size_t>(context_.upstream - first.fallbacks.data());
  rewriter_.emplace([this, mark = origin_mark(first, index)](std::string_view id) {
    if (id == providers_id_) return named_id_;
    const std::string bytes = context_.worker.id_secrets.encrypt(id, mark + context_.tenant);
    return fmt::format("{}{}{}", sealed_prefix, mark, identity::encode_base64url(bytes));
  });
}

}  // namespace penstock::gateway
