#include "server/telemetry/telemetry.hpp"

#include "limits/engine/system_clock.hpp"
#include "limits/ledger/usage.hpp"

namespace penstock::telemetry {

Counts& Recorder::counts_of(const engine::Limit& limit) {
  if (const auto known = limits_.find(limit.id); known != limits_.end()) return known->second.counts;
  const bool has_room = limits_.size() < max_limits;
  const auto [entry, is_new] = limits_.try_emplace(has_room ? limit.id : engine::AllowanceId{});
  if (is_new) entry->second.name = has_room ? limit.name : other_name;
  return entry->second.counts;
}

void Recorder::on_verdict(const engine::Verdict& verdict) {
  const std::lock_guard lock{lock_};
  if (verdict.unavailable) {
    ++requests_.unavailable;
    return;
  }
  ++(verdict.allowed ? requests_.admitted : requests_.refused);
  for (std::size_t i = 0; i < verdict.charges.size(); ++i) {
    const engine::Limit& limit = *verdict.charges[i].limit;
    const engine::Outcome& outcome = verdict.outcomes[i];
    if (!outcome.allowed) {
      Counts& counts = counts_of(limit);
      ++(limit.shadow ? counts.would_refuse : counts.refused);
      refusals_.add(verdict.charges[i], engine::system_now().wall);
    } else if (verdict.allowed) {
      Counts& counts = counts_of(limit);
      ++counts.admitted;
      if (outcome.remaining.count() * 10 < limit.rule.capacity.count()) ++counts.nearly_spent;
    }
  }
}

void Recorder::on_queue(const engine::Limit& limit, int change) {
  const std::lock_guard lock{lock_};
  requests_.waiting += change;
  counts_of(limit).waiting += change;
}

void Recorder::on_usage(const engine::Usage& usage) {
  // Calls that used no tokens are skipped, so that made-up model names cannot fill the table.
  if (usage.input_tokens == 0 && usage.output_tokens == 0) return;
  const std::lock_guard lock{lock_};
  const bool has_room = models_.size() < max_models || models_.contains(usage.model);
  ledger::add(has_room ? models_[usage.model] : models_[std::string{other_name}], usage);
}

void Recorder::add_to(Snapshot& snapshot) {
  const std::lock_guard lock{lock_};
  snapshot.requests += requests_;
  for (const auto& [id, limit] : limits_) snapshot.limits[limit.name] += limit.counts;
  for (const auto& [model, usage] : models_) ledger::add(snapshot.models[model], usage);
}

Recorder& Telemetry::add_recorder() {
  const std::lock_guard lock{mutex_};
  return recorders_.emplace_back();
}

ResponseCounts& Telemetry::add_response_counts() {
  const std::lock_guard lock{mutex_};
  return response_counts_.emplace_back();
}

ResponseTotals Telemetry::responses() {
  const std::lock_guard lock{mutex_};
  ResponseTotals totals;
  for (ResponseCounts& counts : response_counts_) counts.add_to(totals);
  return totals;
}

Snapshot Telemetry::snapshot() {
  const std::lock_guard lock{mutex_};
  Snapshot snapshot;
  for (Recorder& recorder : recorders_) recorder.add_to(snapshot);
  return snapshot;
}

}  // namespace penstock::telemetry
