#include "server/process/shared_store.hpp"

#include "server/process/wait_for.hpp"
#include "store/redis/loop_store.hpp"

namespace penstock::process {
namespace {

class RedisWorkerStore final : public WorkerStore {
 public:
  RedisWorkerStore(net::Loop& loop, const std::shared_ptr<redis::Node>& node) : store_(loop, node) {}

  engine::Store& store() override { return store_; }
  ledger::Ledger& ledger() override { return store_.ledger(); }
  ledger::SharedHolds* shared_holds() override { return &store_.shared_holds(); }
  void extend_expiries(const engine::DurationsByAllowance& spans) override {
    store_.expiry_extender().extend_expiry(spans);
  }
  void extend_expiries_if_slower(const engine::RulesByAllowance& rules) override {
    store_.expiry_extender().extend_if_slower(rules);
  }

  bool connected() override {
    store_.when_ready([this] { connected_ = true; });
    return connected_;
  }
  bool closed() override {
    if (!std::exchange(closing_, true)) store_.close([this] { closed_ = true; });
    return closed_;
  }

 private:
  redis::LoopStore store_;
  bool connected_ = false;
  bool closing_ = false;
  bool closed_ = false;
};

template <class Query, class Value>
Value read_shared(const redis::Options& options, void (ledger::Ledger::*read)(Query, ledger::Reply<Value>),
                  const Query& query) {
  net::Loop loop;
  redis::LoopStore store{loop, std::make_shared<redis::Node>(redis::settings_of(options))};
  auto found =
      wait_for<ledger::Result<Value>>(loop, [&](auto reply) { (store.ledger().*read)(query, reply); });
  if (!found.error.empty()) throw std::runtime_error{"cannot read usage from the store: " + found.error};
  return std::move(found.value);
}

}  // namespace

std::unique_ptr<WorkerStore> open_shared_store(net::Loop& loop, const std::shared_ptr<redis::Node>& node) {
  return std::make_unique<RedisWorkerStore>(loop, node);
}

ledger::UsageReport read_shared_usage(const redis::Options& options, const ledger::UsageQuery& query) {
  return read_shared(options, &ledger::Ledger::usage, query);
}

std::vector<ledger::CallRecord> read_shared_calls(const redis::Options& options,
                                                  const ledger::CallQuery& query) {
  return read_shared(options, &ledger::Ledger::calls, query);
}

void accept_store_loss(const redis::Options& options) {
  net::Loop loop;
  redis::LoopStore store{loop, std::make_shared<redis::Node>(redis::settings_of(options))};
  const auto accepted =
      wait_for<ledger::Result<bool>>(loop, [&](auto reply) { store.ledger().records().accept_loss(reply); });
  if (!accepted.error.empty()) throw std::runtime_error{"cannot write to the store: " + accepted.error};
}

}  // namespace penstock::process
