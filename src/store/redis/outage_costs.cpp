#include "store/redis/outage_costs.hpp"

#include <fmt/format.h>

#include <utility>

#include "limits/core/steps.hpp"
#include "store/redis/records.hpp"

namespace penstock::redis {
namespace {

constexpr std::size_t outdated_records_allowed = 10'000;

bool cost_still_counts(const KeyOperation& charge, Micros wall) {
  const core::Rule& rule = charge.rule;
  if (core::follows_wall_clock(rule.algorithm)) return wall < charge.after.stamp;
  return wall - charge.after.stamp <= core::refill_time(rule);
}

}  // namespace

OutageCosts::OutageCosts(Link& link)
    : link_(link), spool_(link.node().new_spool(SpoolKind::costs, fmt::format("{:016x}", unique_number()))) {}

void OutageCosts::set(std::uint64_t id, const engine::Charge& owed, Micros since) {
  const core::Rule& rule = owed.limit->rule;
  if (!engine::is_durable(*owed.limit)) return;
  const Micros stamp = core::follows_wall_clock(rule.algorithm) ? core::window_end(rule, since) : since;
  const KeyOperation charge = KeyOperation::on(Operation::settle, owed, link_.keys().location_of(owed),
                                               {{.stamp = stamp}, ChargeId{.serial = id}}, owed.cost);
  std::string record;
  Packer out{record};
  pack_operation(out, charge, since);
  if (!write_failed_) {
    spool_.append(record);
    write_failed_ = !spool_.commit();
    ++records_written_;
  }
  latest_[id] = std::move(record);
  if (owed.cost == Cost{}) latest_.erase(id);
}

void OutageCosts::tick() {
  if (!write_failed_ && records_written_ < 2 * latest_.size() + outdated_records_allowed) return;
  const std::vector<std::int64_t> outdated = spool_.close_parts();
  for (const auto& [id, record] : latest_) spool_.append(record);
  write_failed_ = !spool_.commit();
  if (write_failed_) return;
  records_written_ = latest_.size();
  for (const std::int64_t part : outdated) spool_.remove(part);
}

void OutageCosts::clear() {
  latest_.clear();
  records_written_ = 0;
  write_failed_ = false;
  spool_.clear();
}

std::vector<KeyOperation> OutageCosts::charges_in(store::Spool& spool, Micros wall) {
  std::map<std::uint64_t, KeyOperation> latest;
  for (const std::int64_t part : spool.close_parts()) {
    for (const std::string& record : spool.read(part)) {
      Unpacker in{record};
      const KeyOperation charge = unpack_operation(in);
      latest.insert_or_assign(charge.id.serial, charge);
    }
  }
  std::vector<KeyOperation> charges;
  for (const auto& [id, charge] : latest) {
    if (charge.change > Cost{} && cost_still_counts(charge, wall)) charges.push_back(charge);
  }
  return charges;
}

}  // namespace penstock::redis
