#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/ip/address.hpp"
#include "limits/core/time.hpp"

namespace penstock::telemetry {

/// Requests that were turned away for one reason. Times are wall times.
struct Refusal {
  std::string cause;           ///< One of cause.hpp.
  std::string name{};          ///< Of the limit or the upstream, if there is one.
  std::string key{};           ///< The limit's key, which may hold a client's secret.
  std::uint64_t key_hash = 0;  ///< Tells keys apart even once they are cut or masked.
  bool is_account = false;     ///< The key names an account, so it is no secret.
  bool shadow = false;

  // Of the latest of them, where it is known.
  std::string tenant{};
  std::string team{};
  std::string plan{};
  std::optional<ip::Address> address{};
  int status = 0;

  std::int64_t count = 0;   ///< At least this many since `first`.
  std::int64_t recent = 0;  ///< About this many in the last ten seconds.
  core::Micros first{};
  core::Micros last{};
  std::vector<std::string> nodes{};
};

struct RefusalQuery {
  enum class Kind {
    search,   ///< Every key that has `text`, which is in lower case, in its cause, name or key.
    tenant,   ///< What refused the tenant called `text`.
    team,     ///< The same for a team's members.
    network,  ///< The same for the addresses in the range `text`.
    request,  ///< The request whose id is `text`.
  };

  Kind kind = Kind::search;
  std::string text{};
  std::size_t most = 200;
};

struct Refusals {
  /// Adds up the rows that have the same reason, ranks them, and keeps the first `most`.
  void merge(std::size_t most);
  /// Call `merge` afterwards.
  void append(Refusals more);

  std::vector<Refusal> rows;  ///< What is refused most now comes first, and then what was refused last.
  std::size_t total = 0;      ///< There were at least this many, before any were left out.
};

}  // namespace penstock::telemetry
