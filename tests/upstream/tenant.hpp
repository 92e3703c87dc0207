#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "limits/engine/engine.hpp"
#include "limits/engine/memory_store.hpp"
#include "limits/engine/wait_lines.hpp"
#include "support/limits.hpp"
#include "upstream/meter.hpp"

namespace penstock::test {

inline core::Money dollars(std::string_view amount) {
  return core::as_money(core::parse_amount(amount, core::Scale::dollars));
}

/// One tenant under one limit, on a virtual clock.
class Tenant final : engine::Driver {
 public:
  /// A call that is decided as the gateway would decide it, and sent if it is admitted.
  class Call final : engine::PermitListener {
   public:
    /// `on_verdict` is called as an event of the clock's.
    Call(Tenant& tenant, llm::Request asked, std::function<void(Call&)> on_verdict = {})
        : request(std::move(asked)),
          meter(request, {&tenant.prices, api_of(request), request.model, tenant.provider, {}, tenant.url},
                usage, tenant.estimates_),
          tenant_(tenant),
          on_verdict_(std::move(on_verdict)),
          charge_{.limit = &tenant.limit, .key = "acme"} {
      unbounded = meter.hold({&charge_, 1});
      if (unbounded) return;
      permit = tenant.engine_.acquire(
          {&charge_, 1}, {.max_wait_for_holds = std::chrono::seconds{60}, .usage = &meter.usage()}, *this);
      if (!permit.pending()) on_decided();
    }

    bool admitted() const { return permit && !permit.pending() && permit.verdict().allowed; }
    core::Money held() const { return core::as_money(charge_.cost); }
    core::Money needed() const { return core::as_money(charge_.need()); }

    /// Gives it a whole response, and returns what is booked.
    const engine::Usage& respond(const std::string& body, int status = 200) {
      meter.on_response_head(status, request.stream);
      meter.read(body, true);
      meter.settle();
      return meter.usage();
    }

    llm::Request request;
    engine::Permit permit;
    engine::Usage usage{.tenant = "acme"};
    upstream::Meter meter;
    std::optional<std::string> unbounded;

   private:
    static llm::Api api_of(const llm::Request& asked) {
      return asked.endpoint == llm::Endpoint::messages ? llm::Api::anthropic : llm::Api::openai;
    }

    void on_decided() override {
      if (admitted()) {
        meter.admitted(permit);
        meter.sent();
      }
      if (on_verdict_) tenant_.after({}, [this] { on_verdict_(*this); });
    }

    Tenant& tenant_;
    std::function<void(Call&)> on_verdict_;
    engine::Charge charge_;
  };

  explicit Tenant(std::string_view rate, engine::Hold hold = engine::Hold::automatic,
                  engine::Unit unit = engine::Unit::usd)
      : limit{
            .name = "budget",
            .rule = core::make_rule(Algorithm::fixed_window, core::parse_rate(rate, engine::scale_of(unit))),
            .unit = unit} {
    limit.set_hold(hold);
  }

  /// Spent and held together.
  core::Money used() {
    return core::as_money(Asked { store_, {{&limit, "acme"}}, now(), engine::Intent::peek } -> used);
  }
  void spend(core::Money amount) {
    const Asked spent{store_, {{&limit, "acme", core::as_cost(amount)}}, now()};
  }

  void after(core::Micros wait, std::function<void()> event) {
    events_.emplace(elapsed + wait, std::move(event));
  }
  /// Until no event is left.
  void run() {
    while (!events_.empty() || poll_due_) {
      if (poll_due_ && (events_.empty() || *poll_due_ <= events_.begin()->first)) {
        elapsed = std::max(elapsed, *std::exchange(poll_due_, std::nullopt));
        engine_.poll();
      } else {
        const auto event = events_.extract(events_.begin());
        elapsed = event.key();
        event.mapped()();
      }
    }
  }

  engine::Limit limit;
  llm::PriceList prices;
  std::string provider;
  std::string url;
  core::Micros elapsed{};

 private:
  core::Instant now() override { return a_monday + elapsed; }
  void poll_at(core::Micros steady) override {
    poll_due_ = steady == core::never ? std::nullopt : std::optional{steady - a_monday.steady};
  }
  void poll_soon() override {
    after({}, [this] { engine_.poll(); });
  }

  std::multimap<core::Micros, std::function<void()>> events_;
  std::optional<core::Micros> poll_due_;
  upstream::OutputEstimates estimates_;
  engine::MemoryStore store_{100};
  engine::WaitLines lines_;
  engine::Engine engine_{store_, lines_, *this};
};

}  // namespace penstock::test
