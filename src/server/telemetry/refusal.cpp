#include "server/telemetry/refusal.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

namespace penstock::telemetry {
namespace {

/// `sum` keeps its key, since a node has its own keys whole and other nodes' masked.
void add_refusal(Refusal& sum, Refusal more) {
  sum.count += more.count;
  sum.recent += more.recent;
  sum.first = std::min(sum.first, more.first);
  for (std::string& node : more.nodes) {
    if (std::ranges::find(sum.nodes, node) == sum.nodes.end()) sum.nodes.push_back(std::move(node));
  }
  if (more.last <= sum.last) return;
  sum.last = more.last;
  sum.tenant = std::move(more.tenant);
  sum.team = std::move(more.team);
  sum.plan = std::move(more.plan);
  sum.address = more.address;
  sum.status = more.status;
}

}  // namespace

void Refusals::merge(std::size_t most) {
  std::map<std::tuple<std::uint64_t, std::string, std::string>, std::size_t> places;
  std::vector<Refusal> merged;
  for (Refusal& row : rows) {
    const auto [place, is_new] = places.try_emplace({row.key_hash, row.name, row.cause}, merged.size());
    is_new ? merged.push_back(std::move(row)) : add_refusal(merged[place->second], std::move(row));
  }
  std::ranges::sort(merged, {}, [](const Refusal& row) {
    return std::tuple{-row.recent, -row.last, std::string_view{row.key}, std::string_view{row.name}};
  });
  total = std::max(total, merged.size());
  merged.resize(std::min(merged.size(), most));
  rows = std::move(merged);
}

void Refusals::append(Refusals more) {
  total = std::max(total, more.total);
  for (Refusal& row : more.rows) rows.push_back(std::move(row));
}

}  // namespace penstock::telemetry
