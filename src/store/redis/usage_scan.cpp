#include "store/redis/usage_scan.hpp"

#include <memory>
#include <optional>

#include "store/redis/records.hpp"
#include "store/redis/scan.hpp"

namespace penstock::redis {
namespace {

constexpr std::size_t tenants_at_once = 32;
constexpr int most_tries_during_a_move = 50;

class UsageScan : public std::enable_shared_from_this<UsageScan> {
 public:
  UsageScan(Link& link, ledger::UsageQuery query, std::vector<ledger::UsageRow> orphans,
            ledger::Reply<ledger::UsageReport> reply)
      : link_(link),
        keys_(link.node().settings().prefix),
        query_(std::move(query)),
        orphans_(std::move(orphans)),
        reply_(std::move(reply)) {}

  /// Runs before the rows are read and, if some are in format 1, after. Rows that moved in between may have
  /// been read twice or not at all, so it then starts again.
  void list_days() {
    const CallsJob job{keys_,
                       {"days", std::to_string(query_.filter.first.time_since_epoch().count()),
                        std::to_string(query_.filter.last.time_since_epoch().count())}};
    job.run(link_, unless_failed(reply_, [self = shared_from_this()](const resp::Reply& days) {
              self->on_days(days);
            }));
  }

 private:
  void on_days(const resp::Reply& days) {
    if (tries_ > 0 && days[0].integer == moved_) return reply_({summer_->finish()});
    if (++tries_ > most_tries_during_a_move)
      return reply_({.error = "its usage is being moved to a new format; try again soon"});
    moved_ = days[0].integer;
    has_format_1_ = days[1].integer > 0;
    summer_.emplace(query_);
    for (const ledger::UsageRow& row : orphans_) summer_->add_if_wanted(row);
    for (const resp::Reply& day : days[2].elements) unread_sets_.push_back(keys_("usage:" + day.text));
    if (has_format_1_) unread_sets_.push_back(keys_.in_format_1("usage"));
    read_more();
  }

  void read_more() {
    if (!error_.empty()) return reply_({.error = error_});
    if (summer_->is_too_large()) return reply_({summer_->finish()});
    while (query_.filter.tenant && !unread_sets_.empty())
      unread_tenants_.emplace_back(take_set(), *query_.filter.tenant);
    if (!unread_tenants_.empty()) return read_tenants();
    if (unread_sets_.empty()) return has_format_1_ ? list_days() : reply_({summer_->finish()});
    const std::string set = take_set();
    scan_set(link_, set,
             unless_error<Entries>(reply_, [self = shared_from_this(), set](const Entries& tenants) {
               for (const auto& [tenant, nothing] : tenants) self->unread_tenants_.emplace_back(set, tenant);
               self->read_more();
             }));
  }

  std::string take_set() {
    std::string set = std::move(unread_sets_.back());
    unread_sets_.pop_back();
    return set;
  }

  void read_tenants() {
    awaited_ = std::min(unread_tenants_.size(), tenants_at_once);
    for (std::size_t left = awaited_; left > 0; --left) {
      const auto [set, tenant] = std::move(unread_tenants_.back());
      unread_tenants_.pop_back();
      scan_hash(link_, std::string{set}.append(":").append(tenant),
                [self = shared_from_this(), name = tenant](const auto& rows) { self->on_rows(name, rows); });
    }
  }

  void on_rows(const std::string& tenant, const ledger::Result<Entries>& rows) {
    if (!rows.error.empty()) error_ = rows.error;
    for (const auto& [name, sums] : rows.value) summer_->add_if_wanted(unpack_row(tenant, name, sums));
    if (--awaited_ == 0) read_more();
  }

  Link& link_;
  LedgerKeys keys_;
  ledger::UsageQuery query_;
  std::vector<ledger::UsageRow> orphans_;
  ledger::Reply<ledger::UsageReport> reply_;
  std::vector<std::string> unread_sets_;
  std::vector<std::pair<std::string, std::string>> unread_tenants_;  ///< Each after the key of its set.
  std::optional<ledger::UsageSummer> summer_;
  std::size_t awaited_ = 0;
  std::string error_;
  bool has_format_1_ = false;
  std::int64_t moved_ = 0;
  int tries_ = 0;
};

}  // namespace

void scan_usage(Link& link, ledger::UsageQuery query, std::vector<ledger::UsageRow> orphans,
                ledger::Reply<ledger::UsageReport> reply) {
  std::make_shared<UsageScan>(link, std::move(query), std::move(orphans), std::move(reply))->list_days();
}

}  // namespace penstock::redis
