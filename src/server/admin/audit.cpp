#include "server/admin/audit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>
#include <vector>

#include "base/log/log.hpp"
#include "policy/rules/credentials.hpp"
#include "server/admin/json.hpp"
#include "server/admin/page.hpp"

namespace penstock::admin {
namespace {

constexpr const char* audit_kind = "audit";
/// A draft's value is when it was made, in microseconds, a space, and then an entry's text.
constexpr const char* draft_kind = "audit_draft";
/// By then, a node that is alive has replaced it.
constexpr std::chrono::seconds draft_left_after{10};
constexpr std::chrono::days draft_lifetime{30};
constexpr std::size_t entries_per_write = 100;
/// A try fails only when another node's entries come first.
constexpr int max_audit_tries = 50;

/// Takes out of each list the elements that the other has too.
void drop_common_elements(json::array& before, json::array& after) {
  const auto not_in = [](const json::array& list, const json::array& other) {
    std::set<std::string> others;
    for (const json::value& each : other) others.insert(json::serialize(each));
    json::array rest;
    for (const json::value& each : list) {
      if (!others.contains(json::serialize(each))) rest.push_back(each);
    }
    return rest;
  };
  json::array removed = not_in(before, after);
  after = not_in(after, before);
  before = std::move(removed);
}

/// Leaves the members that differ.
void drop_common_members(json::object& before, json::object& after) {
  for (const auto& member : json::object{before}) {
    json::value* now = after.if_contains(member.key());
    if (now == nullptr) continue;
    if (*now == member.value()) {
      before.erase(member.key());
      after.erase(member.key());
    } else if (now->is_array() && member.value().is_array()) {
      drop_common_elements(before[member.key()].as_array(), now->as_array());
    }
  }
}

json::value cut_for_audit(json::value value) {
  const std::string text = json::serialize(value);
  if (text.size() <= AuditList::max_value_bytes) return value;
  return json::object{{"cut", json_text(std::string_view{text}.substr(0, AuditList::max_value_bytes / 2))}};
}

json::object json_change(const Change& change) {
  json::value before = json::parse(change.before);
  json::value after = json::parse(change.after);
  if (before.is_object() && after.is_object()) drop_common_members(before.as_object(), after.as_object());
  return {{"action", change.action},
          {"target", json_text(std::string_view{change.target}.substr(0, AuditList::max_value_bytes / 8))},
          {"old", cut_for_audit(std::move(before))},
          {"new", cut_for_audit(std::move(after))}};
}

/// What an entry for `target` has in its text. A name alone stands for a tenant or a team too.
std::vector<std::string> marks_of_target(const std::string& target) {
  if (target.empty()) return {""};
  std::vector<std::string> marks;
  for (const char* prefix : {"", "tenant:", "team:"})
    marks.push_back(R"("target":)" + json::serialize(json_text(prefix + target)));
  return marks;
}

/// The entry's JSON, with its number as `id`. Null if it has none of `marks`, or cannot be read.
json::value listed_entry(std::string_view text, json::value id, const std::vector<std::string>& marks) {
  text.remove_prefix(std::min(text.find('{'), text.size()));
  const auto is_in_text = [text](const std::string& mark) {
    return text.find(mark) != std::string_view::npos;
  };
  if (std::ranges::none_of(marks, is_in_text)) return nullptr;
  json::error_code error;
  json::value entry = json::parse(text, error);
  if (!entry.is_object()) return nullptr;
  entry.as_object()["id"] = std::move(id);
  return entry;
}

}  // namespace

AuditList::Recording AuditList::recording(const ApiRequest& request, std::string address, Respond respond) {
  if (request.method == "GET") return {std::move(respond)};
  const std::string path = fmt::format("/{}", fmt::join(request.path, "/"));
  // A query may hold a client's secret.
  const std::string resource = policy::to_hex(policy::digest_of(path + '?' + request.query)).substr(0, 16);
  const auto self = shared_from_this();
  const auto text_for = [self, method = request.method, resource,
                         address = std::move(address)](const Change& change) {
    json::object entry = json_change(change);
    entry["time"] = calendar::time_text(self->wall_clock_());
    entry["address"] = address;
    entry["node"] = json_text(self->node_);
    return fmt::format("{} {} {}", resource, method, json::serialize(entry));
  };
  const auto draft = std::make_shared<std::string>();
  const auto make_draft = [self, text_for, draft](const Change& change) {
    if (draft->empty()) *draft = self->open_draft();
    const core::Micros wall = self->wall_clock_();
    return ledger::RecordChange{.kind = draft_kind,
                                .name = *draft,
                                .value = fmt::format("{} {}", wall.count(), text_for(change)),
                                .expires = wall + draft_lifetime};
  };
  const auto record = [self, text_for, draft, method = request.method, path, resource,
                       respond = std::move(respond)](const Response& response) {
    if (response.status >= 300 && !draft->empty()) {
      self->open_drafts_.erase(*draft);
      // A write that got no reply may have been made, so nothing may take that draft's place.
      if (response.status >= 500) self->draft_series_.clear();
    }
    const bool finds_nothing = method == "DELETE" && (response.status == 404 || response.status == 409);
    if (finds_nothing && self->was_deleted(resource)) return respond({.status = 204});
    if (response.status >= 300) return respond(response);
    self->add({.text = text_for(response.change.value_or(Change{.action = method, .target = path})),
               .release = [respond, response] { respond(response); },
               .draft = *draft});
  };
  return {record, make_draft};
}

std::string AuditList::open_draft() {
  if (draft_series_.empty())
    draft_series_ =
        policy::to_hex(policy::digest_of(fmt::format("{} {}", node_, wall_clock_().count()))).substr(0, 16);
  for (std::size_t number = 0;; ++number) {
    const auto [name, is_new] = open_drafts_.insert(fmt::format("{}-{}", draft_series_, number));
    if (is_new) return *name;
  }
}

void AuditList::catch_up() {
  if (!stored_drafts_) {
    stored_drafts_.emplace();
    mirror_.follow(draft_kind, [weak = weak_from_this()](std::span<const ledger::Record* const> changed) {
      const auto self = weak.lock();
      if (!self) return;
      for (const ledger::Record* record : changed) self->stored_drafts_->insert(record->name);
    });
  }
  std::erase_if(*stored_drafts_,
                [this](const std::string& name) { return mirror_.find(draft_kind, name) == nullptr; });
  for (const std::string& name : *stored_drafts_) {
    const ledger::Record& stored = *mirror_.find(draft_kind, name);
    std::string_view text = *stored.value;
    const core::Micros made_at{text::to_number<std::int64_t>(text::take_until(text, ' ')).value_or(0)};
    if (made_at <= wall_clock_() - draft_left_after && open_drafts_.insert(name).second)
      unstored_.push_back({.text = std::string{text}, .draft = name, .left_as = stored.version});
  }
  flush();
}

std::int64_t AuditList::number_in_slot_of(std::int64_t number) const {
  const ledger::Record* record = mirror_.find(audit_kind, slot_of(number));
  if (record == nullptr) return 0;
  std::string_view value = *record->value;
  return text::to_number<std::int64_t>(text::take_until(value, ' ')).value_or(0);
}

std::optional<std::string_view> AuditList::text_of(std::int64_t number) const {
  if (number <= 0 || number_in_slot_of(number) != number) return std::nullopt;
  const std::string_view value = *mirror_.find(audit_kind, slot_of(number))->value;
  return value.substr(value.find(' ') + 1);
}

void AuditList::find_last(bool in_every_slot) {
  std::int64_t last = last_.value_or(0);
  for (std::int64_t slot = 0; (in_every_slot || !last_) && slot < capacity_; ++slot)
    last = std::max(last, number_in_slot_of(slot));
  while (number_in_slot_of(last + 1) > last) last = number_in_slot_of(last + 1);
  last_ = last;
}

bool AuditList::was_deleted(const std::string& resource) {
  const std::string deletion = resource + " DELETE ";
  const auto latest = std::find_if(unstored_.rbegin(), unstored_.rend(),
                                   [&](const auto& each) { return each.text.starts_with(resource); });
  if (latest != unstored_.rend()) return latest->text.starts_with(deletion);
  find_last(true);
  for (std::int64_t number = *last_; number > std::max<std::int64_t>(*last_ - capacity_, 0); --number) {
    if (const auto text = text_of(number); text && text->starts_with(resource))
      return text->starts_with(deletion);
  }
  return false;
}

void AuditList::add(Unstored entry) {
  if (unstored_.size() >= max_unstored && is_failing_ && entry.draft.empty()) {
    log::error("a change is left out of the audit list, since the store is failing: {}",
               entry.text.substr(entry.text.find('{')));
    return entry.release();
  }
  unstored_.push_back(std::move(entry));
  flush();
}

void AuditList::flush() {
  if (unstored_.empty() || std::exchange(is_writing_, true)) return;
  mirror_.loaded() && !is_failing_ ? write(max_audit_tries) : write_after_refresh(max_audit_tries);
}

void AuditList::write_after_refresh(int tries_left) {
  if (tries_left == 0) return end_write(0, "other nodes keep writing to it");
  mirror_.refresh([weak = weak_from_this(), tries_left](const ledger::Result<bool>& result) {
    if (const auto self = weak.lock())
      result.error.empty() ? self->write(tries_left) : self->end_write(0, result.error);
  });
}

void AuditList::write(int tries_left) {
  const auto is_stored = [this](const Unstored& entry) { return text_of(entry.tried_as) == entry.text; };
  // Two entries may have the same text, so only a write that got no reply is looked for.
  if (const auto stored = std::ranges::find_if_not(unstored_, is_stored) - unstored_.begin(); stored > 0)
    return end_write(static_cast<std::size_t>(stored), {});

  std::erase_if(unstored_, [this](const Unstored& entry) {
    const bool is_listed = entry.left_as && entry.left_as != mirror_.version_of(draft_kind, entry.draft);
    if (is_listed) open_drafts_.erase(entry.draft);
    return is_listed;
  });
  if (unstored_.empty()) return end_write(0, {});

  find_last(false);
  const std::size_t count =
      std::min({unstored_.size(), entries_per_write, static_cast<std::size_t>(capacity_)});
  std::vector<ledger::RecordChange> changes;
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t number = *last_ + 1 + static_cast<std::int64_t>(i);
    unstored_[i].tried_as = number;
    changes.push_back({.kind = audit_kind,
                       .name = slot_of(number),
                       .value = fmt::format("{} {}", number, unstored_[i].text),
                       .based_on = mirror_.version_of(audit_kind, slot_of(number))});
    if (!unstored_[i].draft.empty())
      changes.push_back({.kind = draft_kind, .name = unstored_[i].draft, .based_on = unstored_[i].left_as});
  }
  mirror_.change(std::move(changes), ledger::Durability::stored,
                 [weak = weak_from_this(), count, tries_left](const auto& result) {
                   const auto self = weak.lock();
                   if (!self) return;
                   if (!result.error.empty()) return self->end_write(0, result.error);
                   if (result.value.stored) return self->end_write(count, {});
                   for (Unstored& entry : self->unstored_) entry.tried_as = 0;
                   self->write_after_refresh(tries_left - 1);
                 });
}

void AuditList::end_write(std::size_t stored, const std::string& error) {
  if (!error.empty() && !is_failing_) log::warning("the audit list cannot be stored yet: {}", error);
  is_failing_ = !error.empty();
  std::vector<std::function<void()>> releases;
  for (std::size_t i = 0; i < (is_failing_ ? unstored_.size() : stored); ++i) {
    if (unstored_[i].release) releases.push_back(std::exchange(unstored_[i].release, nullptr));
  }
  for (std::size_t i = 0; i < stored; ++i) open_drafts_.erase(unstored_[i].draft);
  unstored_.erase(unstored_.begin(), unstored_.begin() + static_cast<std::ptrdiff_t>(stored));
  is_writing_ = false;
  if (!is_failing_) flush();
  for (const auto& release : releases) release();
}

void AuditList::serve(const ApiRequest& request, const Respond& respond) {
  request.allow_parameters({"target", "limit", "after"});
  mirror_.refresh([weak = weak_from_this(), request, respond](const ledger::Result<bool>& result) {
    if (const auto self = weak.lock())
      respond_on_error(respond, [&] { respond(self->page(request, result.error)); });
  });
}

Response AuditList::page(const ApiRequest& request, const std::string& error) {
  if (!mirror_.loaded()) throw ApiError{503, "The store failed: " + error};
  const std::size_t size = read_page_size(options_of(request), 1000).value_or(100);
  const auto after = static_cast<std::int64_t>(read_numeric_cursor(options_of(request)));
  const std::vector<std::string> marks = marks_of_target(request.parameter("target").value_or(""));
  json::array entries;
  for (auto each = unstored_.rbegin(); after == 0 && is_failing_ && each != unstored_.rend(); ++each) {
    if (json::value entry = listed_entry(each->text, nullptr, marks); !entry.is_null())
      entries.push_back(std::move(entry));
  }
  find_last(true);
  json::value next;
  const std::int64_t oldest = std::max<std::int64_t>(*last_ - capacity_ + 1, 1);
  for (std::int64_t number = after > 0 ? std::min(after - 1, *last_) : *last_; number >= oldest; --number) {
    json::value entry = listed_entry(text_of(number).value_or(""), number, marks);
    if (entry.is_null()) continue;
    if (entries.size() >= size) {
      next = std::to_string(number + 1);
      break;
    }
    entries.push_back(std::move(entry));
  }
  json::array notes;
  if (!error.empty())
    notes.push_back(json_text("The store is failing, so new entries may be missing: " + error));
  return json_response({{"entries", std::move(entries)}, {"next", next}, {"notes", std::move(notes)}});
}

}  // namespace penstock::admin
