#include "limits/engine/permit_state.hpp"

#include <tuple>

#include "base/check/invariant.hpp"
#include "limits/core/concurrency.hpp"

namespace penstock::engine {
namespace {

/// A hold that ends on this node wakes the waiters. One that ends on another cannot, so they poll this often.
constexpr Micros recheck_holds_after = std::chrono::milliseconds{50};

bool can_never_fit(const Charge& charge) {
  return !charge.limit->shadow && charge.need() > charge.limit->rule.capacity;
}

}  // namespace

PermitState::~PermitState() {
  check::invariant(listener_ == nullptr, "an engine outlives its permits");
  pool_.lines.leave(*this);
}

void PermitState::open(std::span<const Charge> asked, AcquireOptions options, PermitListener& listener) {
  copy_charges(asked);
  options_ = std::move(options);
  listener_ = &listener;
  may_defer = options_.may_defer;
  if (options_.usage != nullptr) usage_ = *options_.usage;
  usage = options_.usage != nullptr ? &usage_ : nullptr;
  must_settle_ = usage != nullptr || std::ranges::any_of(charges, &Charge::must_settle);
  behind_on_.reset();

  const Instant now = pool_.driver.now();
  const Micros max_wait = waits_only_for_holds() ? options_.max_wait_for_holds : options_.max_wait;
  const bool may_wait = max_wait > Micros{} && options_.intent == Intent::charge && !pool_.lines.is_full() &&
                        std::ranges::none_of(charges, can_never_fit);
  deadline_.reset();
  if (!may_wait) return ask_store(options_.intent, now);
  deadline_ = core::after(now.steady, max_wait);
  decide_or_queue();
}

void PermitState::copy_charges(std::span<const Charge> asked) {
  std::size_t key_bytes = 0;
  for (const Charge& charge : asked) key_bytes += charge.key.size();
  if (keys_.size() < key_bytes) keys_.resize(key_bytes);
  charges_.assign(asked.begin(), asked.end());
  outcomes_.resize(asked.size());
  final_costs_.resize(asked.size());

  char* next_key = keys_.data();
  for (std::size_t i = 0; i < asked.size(); ++i) {
    Charge& charge = charges_[i];
    charge.key = {next_key, charge.key.copy(next_key, charge.key.size())};
    next_key += charge.key.size();
    final_costs_[i] = charge.limit->rule.algorithm == core::Algorithm::concurrency ? Cost{} : charge.cost;
  }
  charges = charges_;
  outcomes = outcomes_;
  final_costs = final_costs_;
}

void PermitState::decide_or_queue() {
  const Instant now = pool_.driver.now();
  behind_on_ = pool_.lines.join_if_behind(*this, charges, waits_only_for_holds());
  if (!behind_on_) return ask_store(Intent::charge, now);
  if (now.steady < *deadline_) return enter(Stage::waiting, *deadline_, charges[*behind_on_].limit);
  // Its deadline passed while others were ahead. It must take nothing, so it only peeks, to get the figures
  // for its refusal.
  ask_store(Intent::peek, now);
}

void PermitState::ask_store(Intent to_do, Instant now) {
  enter(Stage::deciding);
  asked_at_ = now.steady;
  intent = to_do;
  unavailable = false;
  settle_state = {};
  // A request may have waited past the end of the window that a grant was for.
  for (Charge& charge : charges_) {
    while (now.wall >= charge.limit->lapses_at && charge.limit->after_lapse != nullptr)
      charge.limit = charge.limit->after_lapse;
  }
  // A constant, since copying a struct just after writing its narrow members stalls the processor.
  static constexpr Outcome blank{};
  std::ranges::fill(outcomes_, blank);
  if (pool_.store.decide(*this, now) == Completion::done) on_decision();
}

void PermitState::on_decision() {
  if (behind_on_ && outcomes_[*behind_on_].allowed) {
    outcomes_[*behind_on_].allowed = false;
    outcomes_[*behind_on_].retry_after = core::ConcurrencySteps::suggested_wait;
  }
  verdict_ = verdict_of(*this);
  if (!verdict_.allowed && queue_for_retry()) return;

  pool_.lines.leave(*this);
  const bool is_final = options_.intent == Intent::charge || (options_.reports_refusal && !verdict_.allowed);
  if (pool_.observer != nullptr && is_final) pool_.observer->on_verdict(verdict_);
  if (pool_.watcher != nullptr && is_final) pool_.watcher->on_verdict(verdict_);
  if (!verdict_.allowed || intent != Intent::charge) return enter(Stage::done);
  if (!options_.serve_delay || verdict_.delay == Micros{}) return enter(Stage::admitted);
  const auto held_by = std::ranges::find(outcomes_, verdict_.delay, &Outcome::delay) - outcomes_.begin();
  enter(Stage::delayed, core::after(pool_.driver.now().steady, verdict_.delay), charges_[held_by].limit);
}

/// After a refusal: joins the refusing limit's line and returns true, if that limit may admit the request
/// before the deadline.
bool PermitState::queue_for_retry() {
  if (!deadline_ || verdict_.unavailable || listener_ == nullptr) return false;
  const Micros now = pool_.driver.now().steady;
  if (now >= *deadline_) return false;
  Micros wait{};
  std::size_t stopped_by = *verdict_.deciding;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    if (outcomes_[i].allowed || charges[i].limit->shadow) continue;
    Micros next_chance = outcomes_[i].retry_after;
    const bool by_holds = refused_by_holds(charges[i], outcomes_[i]);
    if (waits_only_for_holds() && (!by_holds || charges[i].limit->unit == Unit::requests)) return false;
    if (by_holds) next_chance = std::min({next_chance, recheck_holds_after, *deadline_ - now});
    if (next_chance > wait) std::tie(wait, stopped_by) = std::pair{next_chance, i};
  }
  // The store measured the wait at some moment between `asked_at_` and now. So the timer counts from now,
  // never firing early, and the deadline is checked from `asked_at_`, never refusing early.
  const Micros due = core::after(now, wait);
  if (core::after(asked_at_, wait) > *deadline_ || due == core::never) return false;
  pool_.lines.join(*this, charges[stopped_by]);
  enter(Stage::waiting, std::min(due, *deadline_), charges[stopped_by].limit);
  return true;
}

void PermitState::enter(Stage stage, Micros due, const Limit* queue) {
  stage_ = stage;
  if (queue != queue_ && pool_.observer != nullptr) {
    if (queue_ != nullptr) pool_.observer->on_queue(*queue_, -1);
    if (queue != nullptr) pool_.observer->on_queue(*queue, 1);
    queue_ = queue;
  }
  if (timer_) pool_.remove_timer(*std::exchange(timer_, std::nullopt));
  if (due != core::never) timer_ = pool_.add_timer(due, *this);
}

void PermitState::wake() {
  if (stage_ == Stage::deciding) return;
  if (stage_ == Stage::delayed) {
    enter(Stage::admitted);
  } else {
    decide_or_queue();
  }
  if (!is_pending()) listener_->on_decided();
}

void PermitState::on_complete() {
  pool_.owner.verify();
  const bool is_awaited = stage_ == Stage::deciding || stage_ == Stage::settling;
  if (!check::invariant(is_awaited, "a store completes only a pending request, once")) return;
  if (stage_ == Stage::settling) {
    end_settlement();
    if (listener_ == nullptr) return release();
    return listener_->on_settled();
  }
  on_decision();
  if (listener_ == nullptr) {
    cancel();
    close();
  } else if (is_pending()) {
    listener_->on_waiting();
  } else {
    listener_->on_decided();
  }
}

void PermitState::replace_limits(std::span<const Limit> limits, std::shared_ptr<const void> pin) {
  if (!is_waiting()) return;
  for (std::size_t i = 0; i < charges_.size(); ++i) {
    if (queue_ == charges_[i].limit) queue_ = &limits[i];
    charges_[i].limit = &limits[i];
  }
  options_.pin = std::move(pin);
  if (stage_ == Stage::waiting) pool_.lines.wake_first(charges);
}

void PermitState::set_final_cost(std::size_t index, Cost cost) {
  if (!charges_.at(index).hold || charges_[index].limit->rule.algorithm == core::Algorithm::concurrency)
    return;
  if (stage_ != Stage::settling)
    final_costs_[index] = std::clamp(cost, Cost{-core::max_amount}, Cost{core::max_amount});
}

void PermitState::waive(std::size_t index) {
  const Cost before = final_costs_.at(index);
  set_final_cost(index, Cost{});
  // A leaky bucket refunds nothing if other requests have queued since, so its figures stay.
  if (final_costs_[index] == before || !outcomes_[index].taken ||
      charges_[index].limit->rule.algorithm == core::Algorithm::leaky_bucket) {
    return;
  }
  leave_out(charges_[index], outcomes_[index]);
  verdict_ = verdict_of(*this);
}

Completion PermitState::settle() {
  pool_.owner.verify();
  if (stage_ != Stage::admitted) return Completion::done;
  stage_ = Stage::done;
  if (!must_settle_) return Completion::done;
  stage_ = Stage::settling;
  if (usage != nullptr && pool_.observer != nullptr) pool_.observer->on_usage(*usage);
  const Completion completion = pool_.store.settle(*this, pool_.driver.now());
  if (completion == Completion::done) end_settlement();
  return completion;
}

void PermitState::end_settlement() {
  stage_ = Stage::done;
  if (pool_.watcher != nullptr) pool_.watcher->on_settled(charges);
  pool_.lines.wake_first(charges);
}

void PermitState::cancel() {
  if (stage_ != Stage::admitted && stage_ != Stage::delayed) return;
  enter(Stage::admitted);
  std::ranges::fill(final_costs_, Cost{});
  usage_ = {.tenant = std::move(usage_.tenant), .model = std::move(usage_.model)};
  must_settle_ = true;
  settle();
}

const StoreRequest& PermitState::hand_over() {
  if (check::invariant(stage_ == Stage::admitted, "only an admitted permit is handed over"))
    enter(Stage::done);
  return *this;
}

void PermitState::close() {
  listener_ = nullptr;
  pool_.lines.leave(*this);
  if (stage_ == Stage::waiting) enter(Stage::done);
  if (stage_ == Stage::delayed) cancel();
  settle();
  if (stage_ == Stage::done) release();
}

void PermitState::release() {
  options_.pin.reset();
  pool_.give_back(*this);
}

}  // namespace penstock::engine
