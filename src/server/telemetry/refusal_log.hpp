#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "limits/engine/verdict.hpp"
#include "server/telemetry/cause.hpp"
#include "server/telemetry/refusal_table.hpp"

namespace penstock::telemetry {

/// What one worker has refused lately, by key, by tenant, by address and by request id. Only that worker's
/// thread may touch it, so it has no lock. Its memory is bounded, and once warm it allocates nothing.
class RefusalLog {
 public:
  /// Longer text is cut to this.
  static constexpr std::size_t max_text_bytes = 256;
  /// The ids of this many requests are kept for tenants, and as many for clients that have none.
  static constexpr std::size_t max_requests = 2048;
  /// Of one client's refusals for one reason, so many in each period keep their ids. So its flood does not
  /// push out the ids of others.
  static constexpr std::int64_t max_requests_in_period = 50;

  /// How a request ended.
  struct Response {
    std::string_view id;
    int status = 0;
    std::string_view cause;
    const engine::Verdict* verdict = nullptr;
    std::string_view upstream{};
    ip::Address address{};
    std::string_view tenant{};
    std::string_view team{};
    std::string_view plan{};
  };

  /// Whether a response with this cause is worth adding: Penstock made it, and it is an error.
  static bool is_refusal(std::string_view why, int status) {
    return status >= 400 && why != cause::upstream && why != cause::client_left;
  }

  /// For each charge that a limit refuses, whichever front end asked.
  void add(const engine::Charge& charge, core::Micros wall);
  /// From a front end that knows whose request it was.
  void add(const Response& response, core::Micros wall);

  Refusals find(const RefusalQuery& query, core::Micros wall) const;

 private:
  /// The rows of one kind of client, and the latest of their requests.
  struct Clients {
    RefusalTable table;
    std::vector<std::pair<std::string, Refusal>> requests;  ///< A ring, by id.
    std::size_t request_count = 0;
  };

  void add_without_limit(const Response& response, core::Micros wall);
  /// `charge` is null unless a limit refused it.
  void add_for_client(const Response& response, const engine::Charge* charge, bool keeps_id,
                      core::Micros wall);
  Refusals find_request(std::string_view id, core::Micros wall) const;
  Refusals find_client(const RefusalQuery& query, core::Micros wall) const;

  RefusalTable keys_;
  Clients tenants_;
  Clients addresses_;
};

}  // namespace penstock::telemetry
