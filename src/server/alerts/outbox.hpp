#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "limits/ledger/record_mirror.hpp"
#include "server/alerts/counts.hpp"
#include "server/alerts/webhook.hpp"

namespace penstock::alerts {

/// When a run-time record about a window, written now, may be forgotten.
core::Micros record_expiry(core::Micros window_end);

/// Keeps each event as a run-time record, and posts it until it is taken. Before each try a node moves the
/// record's next try past the webhook's timeout, which only one can do; so if it dies, another takes over.
/// The record of an event that was taken stays, so that the event is not made again. For one thread.
class Outbox {
 public:
  struct Event {
    std::string id;
    std::string body;
    core::Micros window_end{};
    /// Its key or its window is one of which there may be any number, so such events have a bound.
    bool is_bounded = false;
  };

  Outbox(net::Loop& loop, ledger::RecordMirror& mirror);

  /// With null, events wait.
  void use(std::shared_ptr<Webhook> webhook);
  /// Whether any node has stored the event.
  bool has(const std::string& id) const;
  /// Tries to store the event; `has` tells later whether that worked. Returns false if it is dropped.
  bool add(const Event& event);
  /// Whether a stop now would lose an event, or make the webhook get one again.
  bool is_busy() const { return !adding_.empty() || !attempts_.empty(); }
  Counts counts() const;

 private:
  /// What a record holds.
  struct Entry {
    static std::optional<Entry> read(std::string_view value);
    ledger::RecordChange change_to(const std::string& id, std::optional<std::int64_t> based_on) const;

    bool is_bounded = false;
    int tries = 0;
    core::Micros next_try{};
    core::Micros window_end{};
    std::string body;  ///< Empty once it has been taken.
  };

  struct Attempt {
    Entry entry;
    std::shared_ptr<Webhook> webhook;
    std::int64_t version = 0;
    std::unique_ptr<http::Fetch> call{};
  };

  void follow(std::span<const ledger::Record* const> changed);
  void send_due();
  void claim(const std::string& id);
  void on_response(const std::string& id, const std::string& problem);
  void store_taken(const std::string& id, Attempt& attempt);
  void pause();

  ledger::RecordMirror& mirror_;
  std::shared_ptr<Webhook> webhook_;
  std::map<std::string, core::Micros> next_tries_;  ///< Of the events that have not been taken.
  std::set<std::pair<core::Micros, std::string>> queue_;
  std::set<std::string> bounded_;
  std::set<std::string> adding_;
  std::map<std::string, Attempt> attempts_;
  std::set<std::string> taken_unstored_;
  Counts counts_;
  net::Timer next_round_;
  net::Timer pause_;  ///< While it runs, no try begins.
};

}  // namespace penstock::alerts
