#pragma once

#include <array>
#include <string_view>

#include "limits/engine/verdict.hpp"
#include "policy/rules/policy.hpp"
#include "server/responses/text.hpp"

namespace penstock::responses {

/// The headers that tell a client of a verdict: `RateLimit-Policy` and `RateLimit` with the
/// deciding limit first, and on a refusal that can ever pass `Retry-After`. Shadow limits never show.
/// `X-RateLimit-Reset`, if the options ask for it, is in seconds from now.
///
///     for (const auto [name, value] : VerdictHeaders{verdict}) response.add(name, value);
class VerdictHeaders {
 public:
  struct Header {
    std::string_view name;
    std::string_view value;
  };

  explicit VerdictHeaders(const engine::Verdict& verdict, policy::HeaderOptions options = {});
  VerdictHeaders(const VerdictHeaders&) = delete;
  VerdictHeaders& operator=(const VerdictHeaders&) = delete;

  const Header* begin() const { return headers_.data(); }
  const Header* end() const { return headers_.data() + count_; }

 private:
  static constexpr std::size_t most = 6;

  /// Names what has been written since the last header.
  void finish(std::string_view name);
  void write(const engine::Verdict& verdict, policy::HeaderOptions options);

  Text values_;
  std::array<Header, most> headers_;
  std::array<std::size_t, most> ends_{};
  std::size_t count_ = 0;
};

/// A wait in whole seconds, rounded up, and at least one: what `Retry-After` says.
std::int64_t retry_seconds(core::Micros wait);

}  // namespace penstock::responses
