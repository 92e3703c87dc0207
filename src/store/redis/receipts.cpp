#include "store/redis/receipts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace penstock::redis {
namespace {

/// A deadline is kept on the server's clock, which the node knows only roughly.
constexpr std::chrono::milliseconds deadline_margin{250};
constexpr std::chrono::seconds receipt_timeout{2};
/// A refusal costs a round trip, and the usual key would be refused again for a while: behind a proxy, for
/// good.
constexpr int calls_between_refusals = 100;
constexpr int most_tags_tried = 1000;

}  // namespace

Receipt Receipts::take(const Batch& batch) {
  const KeyLocation& location = batch.first_key();
  // Only the usual key has an earlier call's copy, which can show that a refund did not run.
  if (calls_to_skip_usual_ > 0 && !batch.has_plain_refund()) {
    --calls_to_skip_usual_;
    return new_receipt(location, Receipt::Place::own_slot);
  }
  const resp::Topology& topology = client_.topology();
  const auto found = std::ranges::find(free_, topology.primary(location.slot()),
                                       [&](const Receipt& each) { return topology.primary(each.slot); });
  if (found == free_.end()) return new_receipt(location, Receipt::Place::usual);
  Receipt receipt = std::move(*found);
  free_.erase(found);
  receipt.serial = ++last_serial_;
  return receipt;
}

void Receipts::replace_refused(Batch& batch) {
  const auto next = static_cast<Receipt::Place>(static_cast<int>(batch.receipt().place) + 1);
  Receipt refused = std::exchange(batch.receipt(), new_receipt(batch.first_key(), next));
  if (refused.place != Receipt::Place::usual) return;
  calls_to_skip_usual_ = calls_between_refusals;
  free_.push_back(std::move(refused));
}

Receipt Receipts::new_receipt(const KeyLocation& location, Receipt::Place place) {
  const std::string tag = place == Receipt::Place::other_slot
                              ? tag_beside(location.slot())
                              : std::string{location.tag.data(), location.tag.size()};
  return {fmt::format("{}:v2:{{{}}}:receipt:{:x}", node_.settings().prefix, tag, unique_number()),
          resp::slot_of_tag(tag), ++last_serial_, place};
}

std::string Receipts::tag_beside(resp::Slot slot) {
  const resp::Topology& topology = client_.topology();
  for (int tries = 1;; ++tries) {
    std::string tag = std::to_string(++last_tag_);
    const resp::Slot other = resp::slot_of_tag(tag);
    if (tries == most_tags_tried || (other != slot && topology.primary(other) == topology.primary(slot)))
      return tag;
  }
}

void Receipts::give_back(Receipt receipt) {
  if (receipt.key.empty()) return;
  if (receipt.place == Receipt::Place::usual) return free_.push_back(std::move(receipt));
  client_.send({receipt.slot, resp::command({"UNLINK", receipt.key}), resp::Clock::now() + receipt_timeout,
                nullptr, [](const resp::Reply& /*removed*/) {}});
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
  const bool is_proof = !copy.empty() && doubt.rollbacks == node_.rollbacks();
  const LateResults late{ran ? &results : nullptr, !ran && is_proof};
  for (const OnLateResults& reader : doubt.readers) reader(late);
  give_back(std::move(doubt.receipt));
  doubt.is_resolved = true;
}

}  // namespace penstock::redis
