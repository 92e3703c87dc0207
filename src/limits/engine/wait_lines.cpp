#include "limits/engine/wait_lines.hpp"

namespace penstock::engine {

std::optional<std::size_t> WaitLines::join_if_behind(Waiter& waiter, std::span<const Charge> charges,
                                                     bool only_metered) {
  if (is_empty()) return std::nullopt;
  const std::lock_guard lock{mutex_};
  for (std::size_t i = 0; i < charges.size(); ++i) {
    if (charges[i].limit->shadow || charges[i].cost == Cost{}) continue;
    if (only_metered && charges[i].limit->unit == Unit::requests) continue;
    const auto line = lines_.find(digest_of(secret_, charges[i]));
    if (line == lines_.end()) continue;
    if (waiter.is_in_line() && waiter.arrival_ <= line->second.begin()->first) continue;
    move(waiter, line->first);
    return i;
  }
  return std::nullopt;
}

void WaitLines::join(Waiter& waiter, const Charge& charge) {
  const Digest line = digest_of(secret_, charge);
  const std::lock_guard lock{mutex_};
  move(waiter, line);
}

void WaitLines::leave(Waiter& waiter) {
  if (!waiter.is_in_line()) return;
  const std::lock_guard lock{mutex_};
  remove(waiter);
  if (std::exchange(waiter.is_woken_, false)) std::erase(waiter.inbox_.woken_, &waiter);
  --count_;
}

void WaitLines::wake_first(std::span<const Charge> charges) {
  if (is_empty()) return;
  const std::lock_guard lock{mutex_};
  for (const Charge& charge : charges) {
    const auto line = lines_.find(digest_of(secret_, charge));
    if (line != lines_.end()) wake(*line->second.begin()->second);
  }
}

void WaitLines::wake_each_first() {
  const std::lock_guard lock{mutex_};
  for (const auto& [key, line] : lines_) wake(*line.begin()->second);
}

WaitLines::Waiter* WaitLines::next_woken(Inbox& inbox) {
  const std::lock_guard lock{mutex_};
  if (inbox.woken_.empty()) return nullptr;
  Waiter* waiter = inbox.woken_.front();
  inbox.woken_.pop_front();
  waiter->is_woken_ = false;
  return waiter;
}

void WaitLines::move(Waiter& waiter, const Digest& line) {
  if (waiter.line_ == line) return;
  if (waiter.is_in_line()) {
    remove(waiter);
  } else {
    waiter.arrival_ = ++arrivals_;
    ++count_;
  }
  lines_[line].emplace(waiter.arrival_, &waiter);
  waiter.line_ = line;
}

void WaitLines::remove(Waiter& waiter) {
  const auto line = lines_.find(*std::exchange(waiter.line_, std::nullopt));
  const bool was_first = line->second.begin()->second == &waiter;
  line->second.erase(waiter.arrival_);
  if (line->second.empty()) {
    lines_.erase(line);
  } else if (was_first) {
    wake(*line->second.begin()->second);
  }
}

void WaitLines::wake(Waiter& waiter) {
  if (std::exchange(waiter.is_woken_, true)) return;
  waiter.inbox_.woken_.push_back(&waiter);
  waiter.inbox_.driver_.poll_soon();
}

}  // namespace penstock::engine
