#pragma once

#include "io/runtime/loop_driver.hpp"
#include "library/client/session.hpp"
#include "limits/engine/memory_store.hpp"
#include "store/redis/loop_store.hpp"
#include "upstream/meter.hpp"
#include "upstream/paced_call.hpp"

// Private to this folder.
namespace penstock::client {

/// What a session's calls share on its loop: the connections, the pace and the budget.
class Provider {
 public:
  /// Throws std::invalid_argument for a wrong setting.
  Provider(net::Loop& loop, const Settings& settings);
  ~Provider();

  /// These call back once a shared store has been reached or given up on, and once it has been left.
  void when_ready(net::Task ready);
  void close(net::Task closed);

  net::Loop& loop() const { return loop_; }
  const Settings& settings() const { return settings_; }

  upstream::Meter meter(const llm::Request& request, engine::Usage& usage);
  /// Holds the call's worst case under the budget, if there is one. Throws `ClientError` if that cost has no
  /// bound.
  engine::Permit hold(upstream::Meter& meter, engine::PermitListener& listener);
  std::shared_ptr<upstream::PacedCall> call(std::string_view path, std::string_view body,
                                            const llm::Request& request, core::Micros max_wait,
                                            http::CallObserver& observer);

 private:
  net::Loop& loop_;
  const Settings& settings_;
  http::Url base_;
  std::string provider_id_;  ///< In the price table; empty if the URL is no listed provider's.
  http::Headers headers_;
  http::Client http_;
  upstream::OutputEstimates estimates_;

  engine::MemoryStore memory_;
  std::optional<engine::Limit> budget_;
  engine::WaitLines lines_;
  runtime::LoopDriver engine_driver_{loop_, [this] { engine_.poll(); }};
  engine::Engine engine_{memory_, lines_, engine_driver_};

  std::shared_ptr<upstream::Pacer> pacer_;
  std::unique_ptr<redis::LoopStore> shared_store_;
  runtime::LoopDriver scheduler_driver_{loop_, [this] { scheduler_.poll(); }};
  upstream::PacingScheduler scheduler_{shared_store_ ? static_cast<engine::Store&>(*shared_store_) : memory_,
                                       scheduler_driver_};
};

}  // namespace penstock::client
