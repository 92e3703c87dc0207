#include "library/limiters/limiter_core.hpp"

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <stdexcept>
#include <type_traits>

#include "library/limiters/async_request.hpp"

namespace penstock::detail {
namespace {

/// Room on the stack for one item per limit. Only the items in use are initialised. A thread's own buffer
/// would not do: a user's `Clock` may call a limiter, and so may a destructor that runs after the buffer's.
template <class Item>
class PerLimit {
 public:
  std::span<Item> make(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<Item>);
    void* const start = bytes_.data();
    auto* const first = static_cast<Item*>(start);
    std::uninitialized_default_construct_n(first, count);
    return {std::launder(first), count};
  }

 private:
  alignas(Item) std::array<std::byte, engine::max_charges * sizeof(Item)> bytes_;
};

engine::AcquireOptions options_of(const LimiterCore::Request& request, std::shared_ptr<const void> limits) {
  return {.intent = request.intent,
          .max_wait = request.deadline != nullptr ? request.deadline->wait() : core::Micros{},
          .serve_delay = request.deadline != nullptr,
          .pin = std::move(limits)};
}

std::stop_token stop_of(const LimiterCore::Request& request) {
  return request.deadline != nullptr ? request.deadline->stop() : std::stop_token{};
}

}  // namespace

core::Cost checked_cost(std::int64_t amount) {
  if (amount < 0) throw std::invalid_argument("a cost must not be negative");
  return core::Cost{amount};
}

std::shared_ptr<LimiterCore> LimiterCore::make(const Limiter::Options& options, Shape shape) {
  auto core = std::make_shared<LimiterCore>(options, shape);
  return {core.get(), [core](LimiterCore* /*same*/) mutable {
            if (core->has_had_callbacks_) CallbackThread::get().await_due_tasks();
            core.reset();
          }};
}

LimiterCore::LimiterCore(const Limiter::Options& options, Shape shape)
    : limits_(options.limits), shape_(shape), clock_(options.clock), shared_(options.store) {
  for (const LimitOptions& limit : options.limits) {
    if (limit.name.empty() && (shape == Shape::several || shared_))
      throw std::invalid_argument("each limit needs a name, under which its counts are kept");
  }
  if (shared_) {
    store_ = shared_.get();
  } else if (shape != Shape::single_key) {
    store_ = &memory_.emplace(options.max_keys);
    sweeper_.emplace([this] { memory_->sweep(read_clock(clock_)); });
    if (clock_ == nullptr) lone_limit_ = &limits_.first().limits.front();
  } else {
    lone_limit_ = &limits_.first().limits.front();
  }
}

[[gnu::noinline]] engine::Outcome LimiterCore::ask_store(std::string_view key, core::Cost cost,
                                                         engine::Intent intent) {
  const auto changed = limits_.changed();
  const engine::Charge charge{&(changed ? *changed : limits_.first()).limits.front(), key, cost};
  engine::Outcome outcome;
  engine::StoreRequest store_request;
  store_request.intent = intent;
  store_request.charges = {&charge, 1};
  store_request.outcomes = {&outcome, 1};
  store_->decide(store_request, read_clock(clock_));
  if (store_request.unavailable)
    outcome = {.allowed = false, .retry_after = verdict_of(store_request).retry_after};
  return outcome;
}

bool LimiterCore::write_charges(const LimitSet& limits, const Request& request,
                                std::span<engine::Charge> charges) {
  bool must_settle = false;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    const engine::Charge& plain = limits.plain_charges[i];
    charges[i] = plain;
    if (plain.key.empty()) charges[i].key = request.key;
    charges[i].hold = request.hold;
    must_settle = must_settle || (request.intent == engine::Intent::charge && charges[i].must_settle());
  }
  for (const NamedCost& cost : request.costs)
    charges[limits.index_of(cost.limit)].cost = checked_cost(cost.amount);
  return must_settle;
}

[[gnu::flatten]] Permit LimiterCore::decide(const Request& request) {
  auto changed = limits_.changed();
  const LimitSet& limits = changed ? *changed : limits_.first();
  PerLimit<engine::Charge> charge_room;
  const std::span<engine::Charge> charges = charge_room.make(limits.limits.size());
  const bool must_settle = write_charges(limits, request, charges);

  Permit permit;
  if (shape_ == Shape::several || must_settle) permit.core_ = shared_from_this();
  const bool may_stop = request.deadline != nullptr && request.deadline->stop().stop_possible();
  if (!must_settle && !may_stop && lines_.is_empty()) {
    // Most calls pass at once, and need no engine.
    PerLimit<engine::Outcome> outcome_room;
    engine::StoreRequest store_request;
    store_request.intent = request.intent;
    store_request.charges = charges;
    store_request.outcomes = outcome_room.make(charges.size());
    store_->decide(store_request, read_clock(clock_));
    const engine::Verdict verdict = verdict_of(store_request);
    if (verdict.allowed || request.deadline == nullptr) {
      report(verdict, permit);
      if (request.deadline != nullptr && verdict.delay > core::Micros{}) sleep_for(clock_, verdict.delay);
      return permit;
    }
  }

  std::unique_ptr<BlockingRequest, EndRequest> blocking{spares_.take(*store_, shared_by_requests())};
  blocking->acquire(charges, options_of(request, std::move(changed)), stop_of(request));
  hand_over(*blocking.release(), must_settle, permit);
  return permit;
}

void LimiterCore::decide_async(const Request& request, std::function<void(Permit)> callback) {
  if (!callback) throw std::invalid_argument("the callback is empty");
  has_had_callbacks_ = true;
  auto changed = limits_.changed();
  const LimitSet& limits = changed ? *changed : limits_.first();
  Request keyless = request;
  keyless.key = {};
  std::vector<engine::Charge> charges(limits.limits.size());
  const bool must_settle = write_charges(limits, keyless, charges);
  auto on_decided = [self = shared_from_this(), must_settle,
                     callback = std::move(callback)](OpenRequest& decided) {
    Permit permit;
    permit.core_ = self;
    self->hand_over(decided, must_settle, permit);
    callback(std::move(permit));
  };
  std::make_shared<AsyncRequest>(
      shared_from_this(), *store_, shared_by_requests(),
      AsyncRequest::Ask{std::move(charges), std::string{request.key}, options_of(request, std::move(changed)),
                        stop_of(request), std::move(on_decided)})
      ->start();
}

void LimiterCore::hand_over(OpenRequest& request, bool must_settle, Permit& permit) const {
  permit.request_.reset(&request);
  if (const engine::Permit& decided = request.permit()) {
    report(decided.verdict(), permit);
  } else {
    permit.cancelled = true;
    permit.retry_after = core::Micros{};
  }
  if (!must_settle || !permit.allowed) permit.request_.reset();
}

void LimiterCore::change(std::string_view limit, const std::function<void(LimitOptions&)>& edit) {
  const std::lock_guard lock{changing_};
  const auto changed = limits_.changed();
  const LimitSet& before = changed ? *changed : limits_.first();
  const std::size_t index = before.index_of(limit);
  std::vector<LimitOptions> options = before.options;
  edit(options[index]);
  auto after = std::make_shared<const LimitSet>(std::move(options));

  const engine::Limit& old = before.limits[index];
  const core::Micros recovery = engine::slowed_recovery(old.rule, after->limits[index].rule);
  // A lone allowance first gets the refill that the old rate has earned it.
  if (store_ == &single_key_) ask_store({}, {}, engine::Intent::peek);
  lone_limit_ = nullptr;
  limits_.replace(std::move(after));
  if (recovery > core::Micros{}) {
    if (memory_) memory_->extend_expiry({.all = recovery}, read_clock(clock_));
    if (auto* threaded = dynamic_cast<engine::ThreadedStore*>(store_))
      threaded->extend_expiry({.by_allowance = {{old.id, recovery}}});
  }
  lines_.wake_each_first();
}

bool LimiterCore::reset(std::string_view key) {
  const auto changed = limits_.changed();
  std::vector<engine::Charge> charges;
  for (const engine::Charge& plain : (changed ? *changed : limits_.first()).plain_charges) {
    if (plain.key.empty() && !plain.must_settle()) charges.push_back({plain.limit, key});
  }
  if (charges.empty()) return true;
  std::vector<engine::Outcome> outcomes(charges.size());
  engine::StoreRequest store_request;
  store_request.intent = engine::Intent::reset;
  store_request.charges = charges;
  store_request.outcomes = outcomes;
  store_->decide(store_request, read_clock(clock_));
  lines_.wake_first(charges);
  return !store_request.unavailable;
}

void LimiterCore::report(const engine::Verdict& verdict, Permit& permit) const {
  static constexpr engine::Outcome none;
  copy_out(verdict.deciding ? verdict.outcomes[*verdict.deciding] : none, permit);
  permit.allowed = verdict.allowed;
  copy_out(verdict.retry_after, permit.retry_after);
  permit.delay = verdict.delay;
  permit.unavailable = verdict.unavailable;
  if (shape_ != Shape::several || verdict.unavailable) return;

  const std::vector<engine::Limit>& limits = limits_.first().limits;
  if (verdict.deciding) permit.limit = limits[*verdict.deciding].name;
  permit.limits.reserve(limits.size());
  for (std::size_t i = 0; i < limits.size(); ++i) {
    LimitDecision& each = permit.limits.emplace_back();
    copy_out(verdict.outcomes[i], each);
    each.name = limits[i].name;
  }
}

}  // namespace penstock::detail
