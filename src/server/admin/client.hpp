#pragma once

#include "server/admin/api_request.hpp"

namespace penstock::admin {

/// The admin API for a terminal: each method makes a call and returns what to print. A refusal throws
/// its cause, as std::invalid_argument if the call was wrong and as std::runtime_error otherwise.
class Client {
 public:
  struct Request {
    std::string method;
    std::string target;
    std::string body;
  };
  struct NewKey {
    std::string id;
    std::string secret;
  };
  using Send = std::function<Response(const Request&)>;
  using OptionalText = std::optional<std::string>;

  explicit Client(Send send) : send_(std::move(send)) {}

  /// What is left out stays as it is.
  struct AccountChange {
    OptionalText plan{};
    OptionalText team{};
    std::vector<std::string> sizes{};  ///< Each is `NAME`, `NAME=RATE` or `NAME=CAPACITY`.
    bool resets_limits = false;        ///< First undoes the sizes that were set at run time.
    std::optional<std::int64_t> billing_day{};
  };
  struct KeyOptions {
    OptionalText label{};
    OptionalText expires{};
    std::vector<std::string> models{};
    std::vector<std::string> sizes{};
  };

  std::string set_team(const std::string& team, const AccountChange& change) const;
  std::string list_teams() const;

  std::string set_tenant(const std::string& tenant, const AccountChange& change) const;
  std::string remove_tenant(const std::string& tenant) const;

  NewKey create_key(const std::string& tenant, const KeyOptions& options) const;
  NewKey rotate_key(const std::string& tenant, const std::string& id, const OptionalText& expires) const;
  std::string revoke_key(const std::string& tenant, const std::string& id) const;
  std::string list_keys(const OptionalText& tenant) const;

  /// GET reads and DELETE resets.
  std::string allowance(const std::string& method, const std::string& key, bool is_shown,
                        const OptionalText& limit, const OptionalText& plan = {}) const;
  std::string why(const std::string& target) const;
  std::string list_refusals(const OptionalText& search) const;
  std::string audit(const OptionalText& target, const OptionalText& limit, const OptionalText& after) const;

  std::string grant(const std::string& key, bool is_shown, const std::string& limit,
                    const std::string& amount, const std::string& id) const;
  std::string list_grants(const std::string& key, bool is_shown, const OptionalText& limit) const;

  std::string list_holds() const;
  std::string release_hold(const std::string& id) const;

  std::string block(const std::string& target, const OptionalText& duration,
                    const OptionalText& reason) const;
  /// Throws if the block of a wider network still covers the target.
  std::string unblock(const std::string& target) const;
  std::string list_blocks(const OptionalText& target) const;

 private:
  Send send_;
};

}  // namespace penstock::admin
