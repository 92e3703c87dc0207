#include "server/service/holds.hpp"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include "base/text/ascii.hpp"

namespace penstock::service {
namespace {

/// Changes nothing if it throws.
void set_final_costs(engine::Permit& permit, const Costs& costs) {
  const std::span<const engine::Charge> held = permit.verdict().charges;
  std::vector<engine::Charge> settled{held.begin(), held.end()};
  costs.apply_to(settled);
  for (std::size_t i = 0; i < settled.size(); ++i) {
    permit.set_final_cost(i, std::min(settled[i].cost, core::Cost{core::max_amount}));
  }
}

}  // namespace

HoldResult HoldResult::no_such_hold() {
  return {404, "There is no such hold: it has ended, or another node made it without the shared store"};
}

void HoldDirectory::pass_holds_to(const Heir& heir) {
  const std::size_t count = [this] {
    const std::scoped_lock lock{mutex_};
    return workers_.size();
  }();
  for (std::size_t worker = 0; worker < count; ++worker)
    send(worker, [heir](Holds& holds) { holds.pass_to(heir); });
}

std::size_t HoldDirectory::join(Holds& holds) {
  const std::scoped_lock lock{mutex_};
  workers_.push_back(&holds);
  return workers_.size() - 1;
}

void HoldDirectory::leave(std::size_t worker) {
  const std::scoped_lock lock{mutex_};
  workers_[worker] = nullptr;
}

Holds* HoldDirectory::find(std::size_t worker) {
  const std::scoped_lock lock{mutex_};
  return workers_[worker];
}

bool HoldDirectory::send(std::size_t worker, HoldsTask task) {
  const std::scoped_lock lock{mutex_};
  if (worker >= workers_.size() || workers_[worker] == nullptr) return false;
  workers_[worker]->loop_.post([this, worker, task = std::move(task)] {
    if (Holds* holds = find(worker)) task(*holds);
  });
  return true;
}

Holds::Holds(net::Loop& loop, HoldDirectory& directory, ledger::SharedHolds* shared)
    : loop_(loop),
      directory_(directory),
      shared_(shared),
      open_(loop, [&directory](std::unique_ptr<PendingCheck> /*expired*/) { --directory.open_; }),
      worker_(directory.join(*this)) {}

Holds::~Holds() {
  directory_.leave(worker_);
  open_.expire_all();
}

std::optional<std::string> Holds::keep(std::unique_ptr<PendingCheck>& pending, core::Micros lifetime) {
  check::invariant(!pending->permit.pending() && pending->permit.verdict().allowed,
                   "only an admitted check becomes a hold");
  std::string id = fmt::format("{}-{}", worker_, next_secret());
  if (heir_) {
    heir_(id, pending->permit.hand_over(), lifetime);
    return id;
  }
  if (!count_one()) return std::nullopt;
  open_.add({id, lifetime, std::move(pending)});
  return id;
}

void Holds::share(std::unique_ptr<PendingCheck> pending, core::Micros lifetime, OnKept done) {
  if (!count_one()) return done(pending->permit, std::nullopt);
  std::shared_ptr<const void> counted{&directory_, [](HoldDirectory* directory) { --directory->open_; }};
  const auto place = being_shared_.insert(being_shared_.end(), std::move(pending));
  const std::string id = next_secret();
  shared_->adopt(
      id, (*place)->permit.verdict(), lifetime, std::move(counted),
      [this, self = std::weak_ptr{self_}, place, id, lifetime, done = std::move(done)](bool is_shared) {
        if (self.expired()) return;
        std::unique_ptr<PendingCheck> admitted = std::move(*place);
        being_shared_.erase(place);
        engine::Permit& permit = admitted->permit;
        done(permit, is_shared ? id : keep(admitted, lifetime));
      });
}

bool Holds::count_one() {
  if (directory_.open_++ < directory_.capacity_) return true;
  --directory_.open_;
  return false;
}

std::string Holds::next_secret() {
  const engine::Digest random = engine::SipHash{secret_}.add(++issued_).finish({});
  return fmt::format("{:016x}{:016x}", random.high, random.low);
}

void Holds::settle_shared(std::string_view id, const Costs& costs, OnResult done) {
  using Ending = ledger::SharedHolds::Ending;
  shared_->settle(
      std::string{id}, [costs](std::span<engine::Charge> charges) { costs.apply_to(charges); },
      [done = std::move(done)](Ending ending, const std::string& problem) {
        switch (ending) {
          case Ending::done:
            return done({});
          case Ending::no_such_hold:
            return done(Result::no_such_hold());
          case Ending::invalid_cost:
            return done({400, problem});
          case Ending::store_failed:
            return done(
                {503,
                 "The store does not answer. This node will keep trying, and it is safe to repeat the call"});
        }
      });
}

void Holds::settle(std::string_view id, const Costs& costs, OnResult done) {
  if (can_share() && id.find('-') == std::string_view::npos) return settle_shared(id, costs, std::move(done));
  const std::uint64_t callback = ++issued_;
  result_callbacks_.emplace(callback, std::move(done));
  const OnResult report = [&directory = directory_, home = worker_, callback](const Result& result) {
    directory.send(home, [callback, result](Holds& origin) {
      const auto waiting = origin.result_callbacks_.extract(callback);
      if (check::invariant(!waiting.empty(), "a settlement has one result")) waiting.mapped()(result);
    });
  };
  const auto owner = text::to_number<std::size_t>(id.substr(0, id.find('-')));
  const auto visit = [id = std::string{id}, costs, report](Holds& holds) {
    holds.settle_here(id, costs, report);
  };
  if (!owner) return report(Result::no_such_hold());
  // The process that made the hold may have had more workers.
  if (!directory_.send(*owner, visit)) settle_here(std::string{id}, costs, report);
}

void Holds::settle_here(const std::string& id, const Costs& costs, const OnResult& done) {
  const std::unique_ptr<PendingCheck>* hold = open_.find(id);
  if (hold == nullptr)
    return directory_.fallback_ ? directory_.fallback_(id, costs, done) : done(Result::no_such_hold());
  try {
    set_final_costs((*hold)->permit, costs);
  } catch (const std::invalid_argument& error) {
    return done({400, error.what()});
  }
  std::unique_ptr<PendingCheck> pending = open_.take(id).value;
  --directory_.open_;
  if (pending->permit.settle() == engine::Completion::done) return done({});
  const auto place = settling_.insert(settling_.end(), std::move(pending));
  (*place)->then = [this, place, done] {
    settling_.erase(place);
    done({});
  };
}

void Holds::pass_to(HoldDirectory::Heir heir) {
  heir_ = std::move(heir);
  while (!open_.is_empty()) {
    const auto [id, lifetime, pending] = open_.take_soonest();
    --directory_.open_;
    heir_(id, pending->permit.hand_over(), lifetime);
  }
}

}  // namespace penstock::service
