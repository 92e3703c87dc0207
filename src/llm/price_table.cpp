#include "llm/price_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/ascii.hpp"

namespace penstock::llm {
namespace {

/// No real name is longer. It bounds the work of matching one.
constexpr std::size_t longest_listed_name = 256;

/// Whether `prefix`, the part of a name before its last slash, says nothing more than whose model it is.
bool only_names_owner(std::string_view prefix, std::string_view provider_id) {
  return prefix == provider_id || prefix == "models" || prefix.ends_with("/models");
}

}  // namespace

bool PricePeriod::includes(std::chrono::sys_seconds time) const {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  if (workdays_except &&
      (std::chrono::weekday{day}.iso_encoding() > 5 || std::ranges::count(*workdays_except, day) > 0))
    return false;
  const auto of_day = time - day;
  const bool has_started = of_day >= day_start;
  const bool has_ended = of_day >= day_end;
  return time >= from && (day_end < day_start ? has_started || !has_ended : has_started && !has_ended);
}

const Model* TableModel::at(std::optional<std::chrono::sys_seconds> time) const {
  if (periods.empty()) return nullptr;
  for (std::size_t i = periods.size() - 1; i > 0; --i) {
    if (!time) time = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    if (periods[i].includes(*time)) return &periods[i].model;
  }
  return &periods.front().model;
}

PriceTable::PriceTable(std::vector<ProviderListing> providers, std::string description)
    : providers_(std::move(providers)), indexes_(providers_.size()), description_(std::move(description)) {
  for (std::size_t i = 0; i < providers_.size(); ++i) indexes_[i].provider = &providers_[i];
  for (Index& index : indexes_) {
    index.sources.push_back(&index);
    for (const std::string& id : index.provider->resells) {
      if (const Index* source = index_of(id)) index.sources.push_back(source);
    }
    for (const TableModel& model : index.provider->models) index.add(model.names, model);
    for (auto& [name, family] : index.families) {
      family.successor = {.id = family.model->id, .periods = family.model->periods};
      for (PricePeriod& period : family.successor.periods) {
        period.model.inexact = fmt::format("a version newer than \"{}\"", family.model->id);
      }
    }
  }
}

void PriceTable::Index::add(const NameRule& rule, const TableModel& model) {
  if (rule.kind == NameRule::Kind::any) {
    for (const NameRule& part : rule.parts) add(part, model);
    return;
  }
  if (rule.kind == NameRule::Kind::equals) {
    by_name.emplace(rule.text, &model);
  } else {
    other_rules.emplace_back(&rule, &model);
  }
  add_to_family(rule.text.empty() ? text::to_lower(model.id) : rule.text, model);
}

void PriceTable::Index::add_to_family(std::string_view name, const TableModel& model) {
  const auto versioned = split_version(name);
  if (!versioned) return;
  Family& family = families[versioned->family];
  // Of a version's entries, the one that is named for it comes before its dated snapshots.
  const bool is_later = versioned->version > family.latest ||
                        (versioned->version == family.latest && text::equal_ignoring_case(name, model.id) &&
                         family.model != nullptr && model.id.size() < family.model->id.size());
  if (family.model == nullptr || is_later) family = {.latest = versioned->version, .model = &model};
}

const TableModel* PriceTable::Index::own_model(std::string_view name) const {
  const auto found = by_name.find(name);
  const TableModel* named = found == by_name.end() ? nullptr : found->second;
  for (const auto& [rule, model] : other_rules) {
    if (named != nullptr && model >= named) break;
    if (rule->matches(name)) return model;
  }
  return named;
}

PriceTable::Match PriceTable::Index::listed(std::string_view name) const {
  for (const Index* source : sources) {
    if (const TableModel* model = source->own_model(name)) return {source->provider, model};
  }
  const auto dashed = with_dashed_date(name);
  return dashed ? listed(*dashed) : Match{};
}

PriceTable::Match PriceTable::Index::successor(std::string_view name) const {
  const auto versioned = split_version(name);
  if (!versioned) return {};
  Match match;
  const Family* latest = nullptr;
  for (const Index* source : sources) {
    const auto found = source->families.find(versioned->family);
    if (found == source->families.end() || (latest != nullptr && found->second.latest <= latest->latest))
      continue;
    latest = &found->second;
    match = {source->provider, &latest->successor};
  }
  return latest != nullptr && versioned->version > latest->latest ? match : Match{};
}

const PriceTable::Index* PriceTable::index_of(std::string_view provider_id) const {
  const auto found =
      std::ranges::find_if(indexes_, [&](const Index& index) { return index.provider->id == provider_id; });
  return found == indexes_.end() ? nullptr : &*found;
}

const PriceTable::Index* PriceTable::maker_of(std::string_view name) const {
  // The source's rule for OpenAI misses some of its models, such as those for embeddings.
  const Index* openai = index_of("openai");
  if (openai != nullptr && openai->by_name.contains(name)) return openai;
  const auto found =
      std::ranges::find_if(indexes_, [&](const Index& index) { return index.provider->makes.matches(name); });
  return found == indexes_.end() ? nullptr : &*found;
}

const ProviderListing* PriceTable::provider_named(std::string_view name) const {
  const std::string lower = text::to_lower(name);
  if (const Index* index = index_of(lower)) return index->provider;
  const auto found = std::ranges::find_if(
      providers_, [&](const ProviderListing& provider) { return provider.other_ids.matches(lower); });
  return found == providers_.end() ? nullptr : &*found;
}

const ProviderListing* PriceTable::provider_at(std::string_view url) const {
  const std::string lower = text::to_lower(url);
  const auto found = std::ranges::find_if(
      providers_, [&](const ProviderListing& provider) { return provider.urls.matches(lower); });
  return found == providers_.end() ? nullptr : &*found;
}

PriceTable::Match PriceTable::find(std::string_view name, std::string_view provider_id) const {
  if (name.size() > longest_listed_name) return {};
  const std::string whole = text::to_lower(name);
  const auto index_for = [&](std::string_view model) {
    return provider_id.empty() ? maker_of(model) : index_of(provider_id);
  };
  const Index* index = index_for(whole);
  if (index != nullptr) {
    if (const Match match = index->listed(whole); match.model != nullptr) return match;
  }

  // Google's APIs also take `models/NAME` and `google/NAME`, and proxies take `openai/NAME`.
  if (const std::size_t slash = whole.rfind('/'); slash != std::string::npos) {
    const std::string_view bare = std::string_view{whole}.substr(slash + 1);
    const Index* owner = index_for(bare);
    if (owner != nullptr && only_names_owner(std::string_view{whole}.substr(0, slash), owner->provider->id)) {
      return find(bare, owner->provider->id);
    }
  }
  return index != nullptr ? index->successor(whole) : Match{};
}

}  // namespace penstock::llm
