#include "server/admin/budgets.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "server/admin/allowance_view.hpp"
#include "server/admin/page.hpp"
#include "server/admin/usage_request.hpp"

namespace penstock::admin {
namespace {

constexpr std::size_t max_idle_tenants_tried = 1000;
/// Begins `after` once the spenders have all been listed. A tenant's name follows it.
constexpr std::string_view idle_cursor = "name:";

struct Spender {
  std::string tenant;
  ledger::Figures usage{};
  std::string last_day{};
  std::string team{};  ///< On that day.
};

policy::Allowances budgets_of(const policy::Policy& policy, const policy::Subject& subject) {
  policy::Allowances found = policy::allowances_of(policy, subject);
  const auto is_no_budget = [](const auto& each) { return each.limit->unit != engine::Unit::usd; };
  std::erase_if(found.known, is_no_budget);
  std::erase_if(found.unknown, is_no_budget);
  return found;
}

policy::Allowances global_budgets(const policy::Policy& policy) {
  policy::Allowances found;
  for (const policy::Limit& limit : policy.limits) {
    if (limit.unit != engine::Unit::usd || !limit.key.empty()) continue;
    for (policy::Allowance& each : policy::allowances_of(policy, {.limit = limit.name}).known)
      found.add(std::move(each));
  }
  return found;
}

/// One response, from the usage to the last allowance.
class BudgetPage : public std::enable_shared_from_this<BudgetPage> {
 public:
  BudgetPage(const ApiRequest& request, std::shared_ptr<const policy::Policy> policy, Respond respond)
      : policy_(std::move(policy)),
        respond_(std::move(respond)),
        size_(read_page_size(options_of(request), 200).value_or(50)),
        search_(search_of(request)) {
    const std::string after = read_cursor(options_of(request));
    if (after.starts_with(idle_cursor)) {
      idle_after_ = after.substr(idle_cursor.size());
    } else {
      start_ = read_numeric_cursor(options_of(request));
    }
  }

  void fill(const ledger::UsageQuery& query, const ledger::UsageReport& report, json::array notes,
            AllowanceReader& reader) {
    check_report(query, report, {});
    sum(report);
    body_["from"] = calendar::day_text(query.filter.first);
    body_["to"] = calendar::day_text(query.filter.last);
    body_["notes"] = std::move(notes);
    body_["next"] = nullptr;
    if (idle_after_ || list_spenders()) list_idle_tenants();

    tenants_.resize(listed_.size());
    for (std::size_t i = 0; i < listed_.size(); ++i) read_tenant(i, reader);
    reader.read(policy_, global_budgets(*policy_), [self = shared_from_this()](const Readings& readings) {
      self->body_["budgets"] = json_allowances(readings).at("limits");
      self->one_done();
    });
  }

 private:
  bool is_wanted(const std::string& tenant) const {
    return search_.empty() || text::to_lower(tenant).find(search_) != std::string::npos;
  }

  void sum(const ledger::UsageReport& report) {
    for (const ledger::UsageLine& line : report.lines) {
      std::string_view names = line.names;
      const std::string tenant{text::take_until(names, '\0')};
      if (!is_wanted(tenant)) continue;
      Spender& spender = spenders_.try_emplace(tenant, Spender{tenant}).first->second;
      ledger::add(spender.usage, line.sums.all);
      const std::string_view day = text::take_until(names, '\0');
      if (day < spender.last_day) continue;
      spender.last_day = day;
      spender.team = names;
    }
    body_ = json_usage(report.total.all);
    body_["spenders"] = spenders_.size();
  }

  /// Returns whether it has come to their end.
  bool list_spenders() {
    std::vector<const Spender*> ranked;
    ranked.reserve(spenders_.size());
    for (const auto& [name, spender] : spenders_) ranked.push_back(&spender);
    std::ranges::sort(ranked, {}, [](const Spender* each) {
      return std::pair{-each->usage.usd.count(), std::string_view{each->tenant}};
    });
    const std::size_t end = std::min(start_ + size_, ranked.size());
    for (std::size_t i = start_; i < end; ++i) listed_.push_back(*ranked[i]);
    if (end < ranked.size()) body_["next"] = std::to_string(end);
    return end == ranked.size();
  }

  void list_idle_tenants() {
    std::string last = idle_after_.value_or("");
    std::size_t tried = 0;
    for (const policy::Tenant& tenant : policy_->tenants.page(last, max_idle_tenants_tried + 1)) {
      const bool is_due = !spenders_.contains(tenant.name) && is_wanted(tenant.name) &&
                          !budgets_of(*policy_, {.tenant = tenant.name}).known.empty();
      if (++tried > max_idle_tenants_tried || (is_due && listed_.size() == size_)) {
        body_["next"] = json_text(std::string{idle_cursor} + last);
        return;
      }
      if (is_due) listed_.push_back({tenant.name});
      last = tenant.name;
    }
  }

  void read_tenant(std::size_t place, AllowanceReader& reader) {
    const Spender& spender = listed_[place];
    const policy::Tenant* entry = policy_->tenants.find(spender.tenant);
    // Only its calls show the team that a tenant's tokens name.
    std::string_view team = policy_->identity.team ? std::string_view{spender.team} : "";
    if (entry != nullptr && !entry->team.empty()) team = entry->team;
    const bool knows_plan = (entry != nullptr && entry->plan) || !policy_->identity.plan;
    const policy::Plan* plan = knows_plan && !spender.tenant.empty() ? policy_->plan_of(entry) : nullptr;

    json::object shown = json_usage(spender.usage);
    shown["tenant"] = json_text(spender.tenant);
    shown["plan"] = plan != nullptr ? json_text(plan->name) : json::value{};
    shown["team"] = json_text_or_null(team);
    tenants_[place] = std::move(shown);
    ++due_;
    reader.read(policy_, budgets_of(*policy_, {.tenant = spender.tenant, .team = team}),
                [self = shared_from_this(), place](const Readings& readings) {
                  const json::object read = json_allowances(readings);
                  json::object& tenant = self->tenants_[place].as_object();
                  tenant["budgets"] = read.at("limits");
                  tenant["unknown"] = read.at("unknown");
                  self->one_done();
                });
  }

  void one_done() {
    if (--due_ > 0) return;
    body_["tenants"] = std::move(tenants_);
    respond_(json_response(body_));
  }

  std::shared_ptr<const policy::Policy> policy_;
  Respond respond_;
  std::size_t size_;
  std::string search_;
  std::size_t start_ = 0;
  std::optional<std::string> idle_after_;

  std::map<std::string, Spender> spenders_;
  std::vector<Spender> listed_;
  json::object body_;
  json::array tenants_;
  std::size_t due_ = 1;  ///< The global budgets, which are read last, and each tenant's.
};

}  // namespace

void serve_budgets(const ApiRequest& request, const std::shared_ptr<const policy::Policy>& policy,
                   ledger::Ledger& ledger, std::weak_ptr<AllowanceReader> reader, core::Micros wall,
                   const Respond& respond) {
  request.allow_parameters({"search", "limit", "after"});
  ledger::UsageQuery query{.filter = ledger::month_of(ledger::day_of(wall)), .by = {"tenant"}};
  // Reading each day is slower, and needed only to find the team that a tenant's tokens last named.
  if (policy->identity.team) query.by = {"tenant", "day", "team"};
  const auto on_report = [page = std::make_shared<BudgetPage>(request, policy, respond), query, &ledger,
                          reader = std::move(reader)](const ledger::UsageReport& report) {
    if (const auto alive = reader.lock())
      page->fill(query, report, json_store_notes(ledger.health()), *alive);
  };
  ledger.usage(query, then<ledger::UsageReport>(respond, on_report));
}

}  // namespace penstock::admin
