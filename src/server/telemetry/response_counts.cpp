#include "server/telemetry/response_counts.hpp"

#include <algorithm>
#include <mutex>

#include "server/telemetry/cause.hpp"
#include "server/telemetry/telemetry.hpp"

namespace penstock::telemetry {

template <class Value>
Value& ResponseCounts::ByName<Value>::operator[](std::string_view name) {
  if (last != nullptr && last->first == name) return last->second;
  auto found = values.find(name);
  if (found == values.end())
    found = values.try_emplace(std::string{values.size() < max_names ? name : other_name}).first;
  last = &*found;
  return last->second;
}

void ResponseCounts::count(const Response& response) {
  const int status = response.status != 0 ? response.status : cause::client_left_status;
  const std::string_view why = response.cause.empty() ? cause::of(status) : response.cause;
  const std::lock_guard lock{lock_};
  std::vector<Series>& all = routes_[response.route];
  const auto series = std::ranges::find_if(all, [&](const Series& known) {
    return known.status == status && (known.cause.data() == why.data() || known.cause == why);
  });
  (series != all.end() ? *series : all.emplace_back(Series{status, why, {}}))
      .durations.add(response.duration);
  if (!response.upstream.empty()) upstreams_[response.upstream].add(response.upstream_time);
}

void ResponseCounts::add_to(ResponseTotals& totals) {
  const std::lock_guard lock{lock_};
  for (const auto& [route, all] : routes_.values) {
    for (const Series& series : all)
      totals.responses[{route, series.cause, series.status}] += series.durations;
  }
  for (const auto& [name, times] : upstreams_.values) totals.upstreams[name] += times;
}

}  // namespace penstock::telemetry
