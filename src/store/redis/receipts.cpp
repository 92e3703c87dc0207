#include "store/redis/receipts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace penstock::redis {
namespace {

/// A deadline is kept on the server's clock, which the node knows only roughly.
constexpr std::chrono::milliseconds deadline_margin{250};
constexpr std::chrono::seconds receipt_timeout{2};

}  // namespace

Receipt Receipts::take(const KeyLocation& location) {
  const resp::Topology& topology = client_.topology();
  const resp::Slot slot = location.slot();
  const auto found = std::ranges::find(free_, topology.primary(slot),
                                       [&](const Receipt& each) { return topology.primary(each.slot); });
  Receipt receipt;
  if (found != free_.end()) {
    receipt = std::move(*found);
    free_.erase(found);
  } else {
    const std::string_view tag{location.tag.data(), location.tag.size()};
    receipt = {fmt::format("{}:v2:{{{}}}:receipt:{:x}", node_.settings().prefix, tag, unique_number()), slot};
  }
  receipt.serial = ++last_serial_;
  receipt.was_refused = false;
  return receipt;
}

void Receipts::give_back(Receipt receipt) {
  if (!receipt.key.empty()) free_.push_back(std::move(receipt));
}

void Receipts::look_up(Receipt receipt, resp::Clock::time_point deadline,
                       std::vector<OnLateResults> readers) {
  if (doubts_.size() < max_calls_in_doubt) {
    doubts_.push_back({std::move(receipt), deadline, std::move(readers), node_.rollbacks()});
    return;
  }
  for (const OnLateResults& reader : readers) reader({});
}

void Receipts::tick() {
  std::erase_if(doubts_, [](const Doubt& doubt) { return doubt.is_resolved; });
  const auto now = resp::Clock::now();
  for (Doubt& doubt : doubts_) {
    if (doubt.is_resolved || std::exchange(doubt.is_being_read, true)) continue;
    const bool may_yet_run = now < doubt.deadline + deadline_margin;
    client_.send({doubt.receipt.slot, resp::command({"GET", doubt.receipt.key}), now + receipt_timeout,
                  nullptr, [this, &doubt, may_yet_run](const resp::Reply& copy) {
                    doubt.is_being_read = false;
                    if (!copy.failed()) on_copy(doubt, copy.text, may_yet_run);
                  }});
  }
}

void Receipts::on_copy(Doubt& doubt, const std::string& copy, bool may_yet_run) {
  std::string serial;
  Packer{serial}.raw(doubt.receipt.serial);
  const bool ran = copy.ends_with(serial);
  if (!ran && may_yet_run) return;
  Results results{Unpacker{copy}};
  results.now = results.fields.time();
  results.fields.raw<BatchFate>();
  // An earlier call's copy shows that this one did not run, if this one would have replaced it. A key that is
  // gone may have been evicted.
  const bool is_proof = !copy.empty() && !doubt.receipt.was_refused && doubt.rollbacks == node_.rollbacks();
  const LateResults late{ran ? &results : nullptr, !ran && is_proof};
  for (const OnLateResults& reader : doubt.readers) reader(late);
  give_back(std::move(doubt.receipt));
  doubt.is_resolved = true;
}

}  // namespace penstock::redis
