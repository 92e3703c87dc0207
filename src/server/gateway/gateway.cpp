#include "server/gateway/gateway.hpp"

#include <algorithm>

#include "server/gateway/transaction.hpp"

namespace penstock::gateway {

Gateway::Gateway(net::Loop& loop, engine::Engine& engine, bans::List& bans,
                 upstream::PacingScheduler& scheduler, IdSecrets& id_secrets, bool store_is_shared,
                 std::shared_ptr<const SharedConfig> shared, Intercept intercept)
    : worker_{loop, engine, bans, scheduler, id_secrets, store_is_shared, std::move(intercept)} {
  use(std::move(shared));
}

Gateway::~Gateway() {
  for (Transaction* transaction : transactions_.lent()) transaction->cut();
}

void Gateway::use(std::shared_ptr<const SharedConfig> shared) {
  config_ = std::make_shared<WorkerConfig>(worker_, std::move(shared));
}

void Gateway::handle(http::Exchange& exchange) {
  const auto on_free = [this](Transaction& transaction) { transactions_.give_back(transaction); };
  transactions_.take(worker_, on_free).begin(exchange, config_);
}

bool Gateway::idle() const {
  return std::ranges::all_of(transactions_.lent(), &Transaction::is_expendable);
}

}  // namespace penstock::gateway
