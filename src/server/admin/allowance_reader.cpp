#include "server/admin/allowance_reader.hpp"

namespace penstock::admin {

void AllowanceReader::Job::on_decided() {
  if (--due == 0) std::exchange(finish, nullptr)();
}

void AllowanceReader::start(std::shared_ptr<const policy::Policy> policy, policy::Allowances allowances,
                            engine::Intent intent, Done done) {
  const auto job = jobs_.emplace(jobs_.end());
  job->asked = std::move(allowances);
  for (const policy::Allowance& allowance : job->asked.known) {
    const engine::Charge charge =
        allowance.charge(core::Cost{allowance.limit->unit == engine::Unit::usd ? 0 : 1});
    job->permits.push_back(engine_.acquire({&charge, 1}, {.intent = intent, .pin = policy}, *job));
    if (job->permits.back().pending()) ++job->due;
  }
  job->finish = [this, job, intent, policy = std::move(policy), done = std::move(done)] {
    Readings readings = readings_of(*job);
    readings.policy = policy;
    jobs_.erase(job);
    if (intent == engine::Intent::reset && on_reset_) {
      for (const Reading& each : readings.known) on_reset_(each.allowance.charge({}));
    }
    done(readings);
  };
  job->on_decided();
}

Readings AllowanceReader::readings_of(Job& job) const {
  Readings readings{.wall = engine_.now().wall};
  for (std::size_t i = 0; i < job.permits.size(); ++i) {
    const engine::Verdict& verdict = job.permits[i].verdict();
    if (verdict.unavailable) {
      readings.store_failed = true;
      job.asked.add_unknown(*job.asked.known[i].limit, "The store is unavailable.");
    } else {
      readings.known.push_back({std::move(job.asked.known[i]), verdict.outcomes.front()});
    }
  }
  readings.unknown = std::move(job.asked.unknown);
  return readings;
}

}  // namespace penstock::admin
