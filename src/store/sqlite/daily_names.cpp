#include "store/sqlite/daily_names.hpp"

#include "limits/ledger/usage.hpp"

namespace penstock::store::sqlite {
namespace {

constexpr std::hash<std::string_view> hash_of_name;

/// Replaces each name for which `must_go(kind, value)` holds.
template <class MustGo>
void replace_names(engine::Usage& usage, MustGo must_go) {
  if (!usage.model.empty() && must_go("", usage.model)) usage.model = ledger::other_name;
  std::string tags;
  for (std::string_view rest = usage.tags; !rest.empty();) {
    const auto [name, value] = ledger::take_tag(rest);
    tags.append(tags.empty() ? "" : "\n").append(name).append("=");
    tags += must_go(name, value) ? ledger::other_name : value;
  }
  usage.tags = std::move(tags);
}

}  // namespace

void DailyNames::add_row(std::string_view model, std::string_view tags) {
  const auto note = [this](std::string_view kind, std::string_view value) {
    if (!value.empty() && value != ledger::other_name) values_[std::string{kind}].insert(hash_of_name(value));
  };
  ++rows_;
  note("", model);
  while (!tags.empty()) {
    const ledger::Tag tag = ledger::take_tag(tags);
    note(tag.name, tag.value);
  }
}

bool DailyNames::is_full() const {
  return rows_ >= ledger::max_daily_rows;
}

void DailyNames::bound(engine::Usage& usage) const {
  replace_names(usage, [this](std::string_view kind, std::string_view value) {
    const auto known = values_.find(kind);
    if (known == values_.end()) return is_full();
    return !known->second.contains(hash_of_name(value)) &&
           (is_full() || known->second.size() >= ledger::max_daily_names);
  });
}

void DailyNames::hide_all(engine::Usage& usage) {
  replace_names(usage, [](std::string_view /*kind*/, std::string_view /*value*/) { return true; });
}

}  // namespace penstock::store::sqlite
