#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/ip/address.hpp"
#include "base/text/ascii.hpp"

namespace penstock::policy {

/// A name and its value: a header line, or a fact given with a check.
struct Field {
  std::string_view name;
  std::string_view value;
};

/// A view of header lines in any range whose elements have a `name` and a `value`.
class Headers {
 public:
  Headers() = default;

  template <class Lines>
  explicit Headers(const Lines& lines) : lines_(&lines), walk_(&walk<Lines>) {}

  /// Calls `visit(value)` for each line called `name`, in any letter case, in order.
  template <class Visit>
  void each(std::string_view name, Visit visit) const {
    if (walk_ == nullptr) return;
    walk_(lines_, name, &visit,
          [](void* visitor, std::string_view value) { (*static_cast<Visit*>(visitor))(value); });
  }

 private:
  using Visitor = void (*)(void* visitor, std::string_view value);

  template <class Lines>
  static void walk(const void* lines, std::string_view name, void* visitor, Visitor call) {
    for (const auto& line : *static_cast<const Lines*>(lines)) {
      if (text::equal_ignoring_case(line.name, name)) call(visitor, line.value);
    }
  }

  const void* lines_ = nullptr;
  void (*walk_)(const void*, std::string_view, void*, Visitor) = nullptr;
};

/// What a policy sees of a request, whichever protocol brought it.
struct Request {
  std::string_view method;
  std::string_view target;  ///< Path and query as sent: `/a%20b?x=1`.
  std::string_view host;    ///< As sent; a port is ignored.
  Headers headers;
  ip::Address peer;
  /// The peer asks on a client's behalf, so its `X-Forwarded-For` is read even if it is not a trusted proxy.
  bool peer_is_proxy = false;
  /// Judge the request as if its key, if it has one, were wrong.
  bool as_unauthenticated = false;
  /// The whole body, once it has been read. Where there is none to be had, give an empty one.
  std::optional<std::string_view> body;
  /// If the front end has parsed `body` as a JSON object, after any decompression: where each top-level field
  /// begins. Only the fields that the policy names are then parsed again.
  std::span<const std::uint32_t> field_offsets;
  /// The model, if the front end knows it. Otherwise it is the body's `model` field.
  std::optional<std::string_view> model;
  /// The model that will serve the call, if an alias or a fallback makes that another. Routes see `model`,
  /// and limits see this.
  std::optional<std::string_view> serving_model;
  /// For past traffic, which names its tenant, and perhaps a plan, in place of credentials.
  std::optional<std::string_view> tenant;
  std::optional<std::string_view> plan;
};

}  // namespace penstock::policy
