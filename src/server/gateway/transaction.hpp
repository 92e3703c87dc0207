#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "server/gateway/body_intake.hpp"
#include "server/gateway/context.hpp"
#include "server/gateway/model_listing.hpp"
#include "server/gateway/relay.hpp"
#include "server/gateway/router.hpp"

namespace penstock::gateway {

/// One request in the gateway, from its head to its end; the object is then used for another. It carries
/// out the actions of `admission::Admission`, and hands an admitted request to the relay.
class Transaction final : http::ExchangeObserver, admission::Admission::Listener {
 public:
  /// `on_free` is called when a request is over, and nothing touches the transaction after it.
  Transaction(WorkerState& worker, std::function<void(Transaction&)> on_free);

  void begin(http::Exchange& exchange, std::shared_ptr<WorkerConfig> config);

  bool is_expendable() const { return relay_.is_expendable(); }
  /// Ends the request now, however far it has got.
  void cut();

 private:
  using Action = admission::Action;
  /// The next action, or none if the request now waits for an event or is over.
  using Next = std::optional<Action>;

  enum class Phase { idle, admitting, listing_models, relaying, over };

  /// Every event comes through here. It carries out actions, starting with the one that `first` returns,
  /// and frees the transaction if the request is then over. An exception ends this request alone.
  template <class First>
  void run(First first);
  Next perform(Action action);

  Next start();
  Next route();
  Next route_later();
  Next read_body();
  Next end_body();
  Next size();
  Next admit();
  Next send_list(Reply list);
  Next end_list();
  Next end();
  void fail();
  void finish();

  void on_action(Action action) override;
  void on_settled() override { relay_.on_settled(); }
  void on_cancel() override;
  void on_body(std::string_view bytes) override;
  void on_body_end(const http::Headers& trailers) override;
  void on_drain() override;
  bool is_waiting() const override { return context_.admission.stage() == admission::Stage::wait; }

  Context context_;
  std::function<void(Transaction&)> on_free_;
  Phase phase_ = Phase::idle;
  bool is_running_ = false;
  Router router_{context_};
  BodyIntake intake_{context_};
  Relay relay_;
  std::unique_ptr<net::Timer> retry_;
  std::unique_ptr<ModelListing> listing_;
};

}  // namespace penstock::gateway
