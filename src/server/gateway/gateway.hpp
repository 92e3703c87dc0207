#pragma once

#include <memory>

#include "base/pool/pool.hpp"
#include "io/http/exchange.hpp"
#include "server/gateway/context.hpp"
#include "server/gateway/shared_config.hpp"

namespace penstock::gateway {

class Transaction;

/// One worker's reverse proxy.
class Gateway final : public http::Handler {
 public:
  Gateway(net::Loop& loop, engine::Engine& engine, bans::List& bans, upstream::PacingScheduler& scheduler,
          IdSecrets& id_secrets, bool store_is_shared, std::shared_ptr<const SharedConfig> shared,
          Intercept intercept);
  /// Cuts the requests in flight.
  ~Gateway() override;

  /// Serves new requests under `shared`. Those in flight end under their own.
  void use(std::shared_ptr<const SharedConfig> shared);
  void note_refusals_in(telemetry::RefusalLog* log) { worker_.refusals = log; }
  void handle(http::Exchange& exchange) override;

  /// Whether every request is over, including those whose clients have left. WebSockets do not count:
  /// they have no end to wait for. Nor do requests that go on only to keep a slot.
  bool idle() const;

 private:
  WorkerState worker_;
  std::shared_ptr<WorkerConfig> config_;
  pool::Pool<Transaction> transactions_;
};

}  // namespace penstock::gateway
