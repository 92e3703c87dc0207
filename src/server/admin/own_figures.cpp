#include "server/admin/own_figures.hpp"

#include <unistd.h>

#include <array>

#include "base/text/escape.hpp"

namespace penstock::admin {

std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? text::printable(name.data()) : "unknown";
}

std::map<std::string, std::int64_t> OwnFigures::responses_by_cause() const {
  std::map<std::string, std::int64_t> counts;
  for (const auto& [kind, durations] : sources_.telemetry.responses().responses)
    counts[std::string{kind.cause}] += static_cast<std::int64_t>(durations.count());
  return counts;
}

telemetry::Refusals OwnFigures::refusals(const telemetry::RefusalQuery& query) const {
  telemetry::Refusals found = sources_.refusals(query);
  found.merge(query.most);
  for (telemetry::Refusal& row : found.rows) row.nodes = {name()};
  return found;
}

void OwnFigures::sample() {
  sampled_at_ = now();
  history_.add(snapshot(), responses_by_cause());
  for (const policy::Limit& limit : policy().limits) {
    if (history_.configured_limits.size() < 10 * telemetry::max_limits)
      history_.configured_limits.insert(limit.name);
  }
}

}  // namespace penstock::admin
