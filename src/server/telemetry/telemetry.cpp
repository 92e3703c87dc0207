#include "server/telemetry/telemetry.hpp"

#include <algorithm>
#include <tuple>

#include "limits/ledger/usage.hpp"

namespace penstock::telemetry {
namespace {

/// Adds up each key's refusals on all workers, and puts the most refused first.
void rank(std::vector<LimitedKey>& keys) {
  const auto name = [](const LimitedKey& key) { return std::tie(key.limit, key.key); };
  std::ranges::sort(keys, {}, name);
  std::vector<LimitedKey> merged;
  for (LimitedKey& key : keys) {
    if (!merged.empty() && name(merged.back()) == name(key)) {
      merged.back().refusals += key.refusals;
    } else {
      merged.push_back(std::move(key));
    }
  }
  std::ranges::sort(merged, {}, [](const LimitedKey& key) {
    return std::tuple{-key.refusals, std::string_view{key.key}, std::string_view{key.limit}};
  });
  keys = std::move(merged);
}

}  // namespace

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
      limited_.count(verdict.charges[i]);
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
  limited_.append_to(snapshot.most_limited);
}

void Recorder::age() {
  const std::lock_guard lock{lock_};
  limited_.age();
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
  rank(snapshot.most_limited);
  return snapshot;
}

void Telemetry::age() {
  const std::lock_guard lock{mutex_};
  for (Recorder& recorder : recorders_) recorder.age();
}

}  // namespace penstock::telemetry
