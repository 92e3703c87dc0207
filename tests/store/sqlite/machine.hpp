#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <future>

#include "limits/engine/verdict.hpp"
#include "store/local/local_store.hpp"
#include "store/sqlite/ledger.hpp"

namespace penstock::store::sqlite {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

inline constexpr std::chrono::sys_days first_day{std::chrono::year{2026} / 3 / 10};
inline constexpr Micros noon = first_day.time_since_epoch() + 12h;

inline engine::Limit limit_of(core::Algorithm algorithm, std::string_view rate,
                              engine::Unit unit = engine::Unit::requests) {
  return {.name = "limit",
          .id = engine::allowance_id("limit", algorithm, unit),
          .rule = core::make_rule(algorithm, core::parse_rate(rate, engine::scale_of(unit))),
          .unit = unit,
          .on_failure = unit == engine::Unit::usd ? engine::OnFailure::deny : engine::OnFailure::local};
}

inline Cost cents(std::int64_t count) {
  return Cost{count * 10'000'000};
}

/// A store request with one charge.
struct Call : engine::StoreRequest {
  Call(const engine::Limit& limit, std::string name, Cost cost)
      : key(std::move(name)), charge{&limit, key, cost}, final_cost(cost) {
    charges = {&charge, 1};
    outcomes = {&outcome, 1};
    final_costs = {&final_cost, 1};
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  void meter() {
    charge.hold = true;
    used = {.tenant = key,
            .model = "m",
            .requests = 1,
            .input_tokens = 100,
            .usd = core::as_money(charge.cost),
            .basis = engine::Basis::kept_hold};
    usage = &used;
  }
  void report(Cost cost) {
    final_cost = cost;
    used.usd = core::as_money(cost);
    used.basis = engine::Basis::reported;
  }
  void on_complete() override { ++completions; }
  bool allowed() const { return engine::verdict_of(*this).allowed; }

  std::string key;
  engine::Charge charge;
  engine::Outcome outcome;
  Cost final_cost;
  engine::Usage used;
  int completions = 0;
};

/// One run of a server, whose database is written only when it is asked something or stops.
struct Server {
  Server(const fs::path& folder, Instant start, std::size_t max_keys = engine::default_max_keys,
         engine::RulesByAllowance rules = {})
      : now(start), data({folder, max_keys, [start] { return start; }, 1h, std::move(rules)}, memory) {}

  bool decide(Call& call) {
    if (store.decide(call, now) == engine::Completion::pending) store.flush();
    return call.allowed();
  }
  void settle(Call& call) {
    if (store.settle(call, now) == engine::Completion::pending) store.flush();
  }
  bool take(const engine::Limit& limit, Cost cost, const std::string& key = "acme") {
    Call call{limit, key, cost};
    return decide(call);
  }
  Cost used(const engine::Limit& limit, const std::string& key = "acme") {
    Call call{limit, key, Cost{}};
    call.intent = engine::Intent::peek;
    decide(call);
    return call.outcome.used;
  }

  /// The reply to a call of the ledger.
  template <class Value, class... Given, class... Args>
  ledger::Result<Value> ask(void (Ledger::*method)(Given...), Args... arguments) {
    std::promise<std::function<void()>> posted;
    Ledger ledger{data, [&](std::function<void()> task) { posted.set_value(std::move(task)); }};
    std::optional<ledger::Result<Value>> result;
    (ledger.*method)(std::move(arguments)...,
                     [&](ledger::Result<Value> reply) { result = std::move(reply); });
    if (!result) posted.get_future().get()();
    return *result;
  }
  ledger::Result<ledger::UsageReport> usage(ledger::Filter filter = {first_day, first_day},
                                            std::vector<std::string> by = {"tenant"}) {
    return ask<ledger::UsageReport>(&Ledger::usage, ledger::UsageQuery{std::move(filter), std::move(by)});
  }
  std::vector<ledger::CallRecord> calls(ledger::CallQuery query = {}) {
    return ask<std::vector<ledger::CallRecord>>(&Ledger::calls, std::move(query)).value;
  }
  std::vector<ledger::OrphanedHold> orphans() {
    return ask<std::vector<ledger::OrphanedHold>>(&Ledger::orphaned_holds).value;
  }

  Instant now;
  engine::MemoryStore memory;
  DataDir data;
  int flushes_asked = 0;
  local::LocalStore store{data, [this] { ++flushes_asked; }};
};

inline ledger::Figures sum_of(const ledger::UsageReport& report) {
  return report.total.all;
}

/// A data folder, and the servers that use it in turn.
class Machine : public testing::Test {
 protected:
  Machine() {
    std::string pattern = fs::temp_directory_path() / "penstock-sqlite-XXXXXX";
    root = ::mkdtemp(pattern.data());
    folder = root / "data";
    server.emplace(folder, Instant{1000h, noon});
  }
  ~Machine() override {
    server.reset();
    fs::remove_all(root);
  }

  /// A clean stop, and a start with another steady clock, as after a reboot.
  void restart(Micros pause = {}, std::size_t max_keys = engine::default_max_keys) {
    const Micros wall = server->now.wall + pause;
    server.emplace(folder, Instant{5s, wall}, max_keys);
    server->data.open();
  }
  /// Stops the server and leaves the files as `kill -9` would.
  void kill() {
    fs::copy(folder, root / "as-it-was");
    const Instant now = server->now;
    server.emplace(folder, now);
    fs::remove_all(folder);
    fs::rename(root / "as-it-was", folder);
  }
  void crash(Micros pause = {}) {
    kill();
    restart(pause);
  }

  fs::path root;
  fs::path folder;
  std::optional<Server> server;
  const engine::Limit budget = limit_of(core::Algorithm::fixed_window, "1/month", engine::Unit::usd);
  const engine::Limit daily = limit_of(core::Algorithm::fixed_window, "10/day");
};

}  // namespace penstock::store::sqlite
