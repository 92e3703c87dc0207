#include <limits>
#include <set>

#include "policy/config/document.hpp"
#include "policy/config/sections.hpp"
#include "policy/rules/descriptors.hpp"
#include "policy/rules/fact.hpp"

namespace penstock::config {
namespace {

using policy::Counting;
using policy::DescriptorRule;
using policy::DescriptorTree;

constexpr std::int64_t most_per_unit = std::numeric_limits<std::uint32_t>::max();
constexpr std::size_t max_envoy_files = 10'000;

// envoyproxy/ratelimit treats a blank field as absent, and templates often leave fields blank.
std::string text_or_empty(const Node& node) {
  return node ? node.text().value_or("") : "";
}

bool is_switched_on(const Node& node) {
  return node && node.flag().value_or(false);
}

/// The settings that Penstock adds to the format, for all files or for one `rate_limit`.
Counting read_counting(Fields& fields, Counting counting) {
  const Node algorithm = fields["algorithm"];
  const auto chosen = algorithm.choice<core::Algorithm>(core::algorithm_names).value_or(counting.algorithm);
  if (chosen == core::Algorithm::concurrency || chosen == core::Algorithm::leaky_bucket) {
    algorithm.fail("Envoy cannot delay a request or report its end, which this algorithm needs",
                   "use token_bucket, sliding_log, sliding_counter or fixed_window");
  } else if (chosen == core::Algorithm::balance) {
    algorithm.fail("a descriptor has a rate, and a balance has none", "put the balance in limits");
  } else {
    counting.algorithm = chosen;
  }
  counting.overdraws = fields["overdraw"].flag().value_or(counting.overdraws);
  counting.on_failure =
      fields["on_failure"].choice<engine::OnFailure>(on_failure_names).value_or(counting.on_failure);
  return counting;
}

std::vector<std::string> read_replaces(const Node& list, std::string_view own_name) {
  std::vector<std::string> names;
  for (const Node& item : list.items()) {
    Fields fields{item};
    const Node name = fields.required("name");
    const auto text = name.text();
    if (!text) continue;
    if (text->empty() || *text == own_name) name.fail("this must be the name of another limit");
    names.push_back(*text);
  }
  return names;
}

DescriptorRule read_rate_limit(const Node& node, const std::string& path, const Counting& defaults) {
  Fields fields{node};
  DescriptorRule rule{.name = text_or_empty(fields["name"])};
  rule.replaces = read_replaces(fields["replaces"], rule.name);
  const Counting counting = read_counting(fields, defaults);
  const Node per_unit = fields["requests_per_unit"];
  const core::Cost amount{per_unit ? per_unit.integer(0, most_per_unit).value_or(0) : 0};
  const auto capacity = fields["capacity"].integer(0, most_per_unit);

  if (is_switched_on(fields["unlimited"])) {
    const Node unit = fields["unit"];
    if (!text_or_empty(unit).empty())
      unit.fail("an unlimited descriptor has no unit", "remove one of the two");
  } else if (const auto unit = fields.required("unit").choice(policy::time_unit_names)) {
    try {
      rule.limit = counting.limit(path, amount, policy::time_unit_periods.at(*unit),
                                  capacity ? std::optional{core::Cost{*capacity}} : std::nullopt);
    } catch (const std::invalid_argument& error) {
      node.fail(error.what());
    }
  }
  return rule;
}

void read_descriptors(const Node& list, DescriptorTree& parent, const std::string& parent_path,
                      const Counting& defaults);

void read_descriptor(const Node& node, DescriptorTree& parent, const std::string& parent_path,
                     const Counting& defaults) {
  Fields fields{node};
  const Node key = fields.required("key");
  const auto key_text = key.text();
  if (key_text && key_text->empty()) key.fail("a descriptor's key cannot be empty");
  const std::string value = text_or_empty(fields["value"]);
  const std::string name = key_text.value_or("") + (value.empty() ? "" : "_" + value);
  const std::string path = parent_path + "." + name;
  const bool is_pattern = name.find('*') != std::string::npos;

  DescriptorTree discarded;
  DescriptorTree* added = parent.add(name);
  if (added == nullptr && key_text)
    key.fail("another descriptor here has this key and value", "join the two");
  DescriptorTree& tree = added != nullptr ? *added : discarded;

  const Node shares = fields["share_threshold"];
  tree.shares_threshold = is_switched_on(shares);
  if (tree.shares_threshold && !is_pattern) shares.fail("only a value with * in it can share a threshold");
  tree.hides_values = (value.empty() || is_pattern) && !tree.shares_threshold &&
                      policy::suggests_secret(key_text.value_or(""));

  Counting counting = defaults;
  counting.shadow = is_switched_on(fields["shadow_mode"]) || defaults.shadow;
  if (const Node rate_limit = fields["rate_limit"]) tree.rule = read_rate_limit(rate_limit, path, counting);
  if (is_switched_on(fields["quota_mode"]) && tree.rule && tree.rule->limit) {
    tree.rule->quota.emplace(*tree.rule->limit).shadow = true;
  }
  // These shape only envoyproxy/ratelimit's statistics and dynamic metadata.
  for (const std::string_view unused : {"detailed_metric", "value_to_metric", "metadata"}) fields[unused];

  read_descriptors(fields["descriptors"], tree, path, defaults);
}

void read_descriptors(const Node& list, DescriptorTree& parent, const std::string& parent_path,
                      const Counting& defaults) {
  for (const Node& item : list.items()) read_descriptor(item, parent, parent_path, defaults);
}

void read_domain(const Node& root, policy::Domains& domains, bool merges) {
  Fields fields{root};
  const Node domain = fields["domain"];
  const std::string name = domain.text().value_or("");
  const auto [tree, is_new] = domains.trees.try_emplace(name);
  if (name.empty()) {
    domain.fail("the file names no domain", "begin it with \"domain: NAME\"");
  } else if (name == policy::own_domain) {
    domain.fail("this domain is kept for the limits of Penstock's own config", "choose another name");
  } else if (!is_new && !merges) {
    domain.fail("another file has this domain", "join the files, or set envoy.merge_domains: true");
  }
  read_descriptors(fields["descriptors"], tree->second, name, domains.counting);
}

/// A file, or a folder's YAML files by name. Hidden ones are left out: Kubernetes keeps old copies in them.
std::set<std::filesystem::path> files_at(const Node& node, Document& document) {
  const auto path = node.path();
  if (!path) return {};
  std::error_code error;
  if (!std::filesystem::is_directory(*path, error)) return {*path};

  document.follow(*path);
  std::set<std::filesystem::path> files;
  std::filesystem::recursive_directory_iterator entry{*path, error};
  for (; !error && entry != end(entry) && files.size() <= max_envoy_files; entry.increment(error)) {
    const std::filesystem::path& file = entry->path();
    const std::string extension = text::to_lower(file.extension().native());
    if (file.filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code gone; entry->is_directory(gone)) {
      document.follow(file);
    } else if (extension.empty() || extension == ".yaml" || extension == ".yml" || extension == ".json") {
      files.insert(file);
    } else {
      node.warn(file.filename().string() + " is not loaded", "if it holds limits, end its name with .yaml");
    }
  }
  if (error) {
    node.fail("the folder cannot be read: " + error.message());
  } else if (files.empty() || files.size() > max_envoy_files) {
    node.fail(
        "the folder must hold from 1 to 10,000 files that end in .yaml, .yml or .json, or have no extension");
  } else {
    return files;
  }
  return {};
}

}  // namespace

std::shared_ptr<const policy::Domains> read_envoy(const Node& section, Document& document) {
  Fields fields{section};
  auto domains = std::make_shared<policy::Domains>();
  domains->counting = read_counting(fields, {.shadow = fields["shadow"].flag().value_or(false)});
  domains->adds_headers = fields["headers"].flag().value_or(false);
  const bool merges = fields["merge_domains"].flag().value_or(false);

  for (const Node& item : fields["files"].items()) {
    for (const std::filesystem::path& file : files_at(item, document)) {
      document.follow(file);
      try {
        Document original{file, Document::Variables::literal};
        read_domain(original.root(), *domains, merges);
        document.absorb(original);
      } catch (const Error& error) {
        for (const Problem& problem : error.problems()) document.add_error(problem);
      }
    }
  }
  return domains;
}

}  // namespace penstock::config
