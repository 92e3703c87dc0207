#include "store/redis/node.hpp"

#include <algorithm>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/files/file.hpp"
#include "base/log/log.hpp"
#include "base/text/plural.hpp"
#include "limits/engine/system_clock.hpp"

namespace penstock::redis {
namespace {

constexpr std::chrono::milliseconds heartbeat_gap{500};
/// Keeps a store that fails on and off from filling the log.
constexpr std::chrono::seconds quiet_before_recovery{1};
/// Each part of a node finds a loss by itself, within this time of the first.
constexpr std::chrono::seconds time_to_find_a_loss{3};
/// A count on disk that is larger than this is taken to be damaged.
constexpr std::int64_t most_nodes = 1'000'000;

/// Configs with different prefixes may share a folder. A prefix can be any text, so its hash stands for it.
std::string hash_of_prefix(const Settings& settings) {
  return fmt::format("{:016x}", engine::SipHash{engine::SipKey{}}.finish(settings.prefix).low);
}

std::filesystem::path node_count_file(const std::filesystem::path& data_dir, const Settings& settings) {
  return data_dir / ("nodes-" + hash_of_prefix(settings));
}

/// One, if the file is missing or damaged.
std::int64_t read_node_count(const std::filesystem::path& file) {
  std::int64_t nodes = 0;
  std::ifstream{file} >> nodes;
  return nodes >= 1 && nodes <= most_nodes ? nodes : 1;
}

/// `writer` tells apart the processes that share the folder.
void write_node_count(const std::filesystem::path& file, std::int64_t nodes, const std::string& writer) {
  namespace fs = std::filesystem;
  const fs::path draft = file.string() + "." + writer;
  try {
    if (fs::create_directories(file.parent_path())) fs::permissions(file.parent_path(), fs::perms::owner_all);
    files::File{draft, O_WRONLY | O_CREAT | O_TRUNC}.write(fmt::format("{}\n", nodes));
    fs::rename(draft, file);
  } catch (const std::system_error& error) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    log::warning("data_dir cannot keep the number of nodes for a start during an outage: {}", error.what());
  }
}

}  // namespace

std::uint64_t unique_number() {
  return engine::SipKey::random().k0 | 1;
}

Node::Node(Settings settings, std::size_t max_local_keys, const std::filesystem::path& data_dir)
    : settings_(std::move(settings)),
      id_(fmt::format("2-{:016x}", unique_number())),
      local_(max_local_keys),
      spools_(data_dir.empty() ? data_dir : data_dir / "unsent") {
  // If the store is away now, this is all that says how large a share of each limit to take.
  if (!data_dir.empty()) local_.nodes = read_node_count(node_count_file(data_dir, settings_));
}

std::string Node::spool_prefix(SpoolKind kind) const {
  return fmt::format("{}-{}-", kind == SpoolKind::calls ? "calls" : "costs", hash_of_prefix(settings_));
}

store::Spool Node::new_spool(SpoolKind kind, const std::string& writer) const {
  return {spools_, spool_prefix(kind) + writer};
}

std::vector<store::Spool> Node::take_abandoned_spools(SpoolKind kind) const {
  return store::Spool::take_abandoned(spools_, spool_prefix(kind));
}

void Node::failed(const std::string& cause) {
  const std::lock_guard lock{mutex_};
  if (problem_.empty()) {
    log::warning("store unavailable, degraded to each limit's on_failure as one of {}: {}",
                 text::counted(local_.nodes.load(), "node"), cause);
  }
  problem_ = cause;
  failed_at_ = resp::Clock::now();
}

void Node::on_heartbeat(std::int64_t nodes) {
  std::unique_lock lock{mutex_};
  const std::int64_t before = local_.nodes;
  const auto since_failure = resp::Clock::now() - failed_at_;
  // Just after an outage, the other nodes have not yet been heard from either.
  if (nodes > before || since_failure > node_counted_for) local_.nodes = std::max<std::int64_t>(nodes, 1);
  if (!problem_.empty() && since_failure > quiet_before_recovery) {
    problem_.clear();
    log::info("store recovered, limits are shared again");
  }
  const std::int64_t counted = local_.nodes;
  lock.unlock();
  if (counted != before && !spools_.empty())
    write_node_count(node_count_file(spools_.parent_path(), settings_), counted, id_);
}

std::string Node::problem() const {
  const std::lock_guard lock{mutex_};
  return problem_;
}

bool Node::is_verified_since_failure() const {
  const resp::Clock::time_point verified_until{levels_.verified_until()};
  const std::lock_guard lock{mutex_};
  return verified_until > failed_at_;
}

void Node::warn(const std::string& warning) {
  const std::lock_guard lock{mutex_};
  if (warnings_.insert_or_assign(warning, steady_time()).second) log::warning("{}", warning);
}

void Node::forget_old_warnings(core::Micros before) {
  const std::lock_guard lock{mutex_};
  std::erase_if(warnings_, [before](const auto& warning) { return warning.second < before; });
}

std::vector<std::string> Node::warnings() const {
  const std::lock_guard lock{mutex_};
  std::vector<std::string> texts;
  texts.reserve(warnings_.size());
  for (const auto& [text, given_at] : warnings_) texts.push_back(text);
  return texts;
}

void Node::accept_loss_until(core::Micros wall) {
  const std::lock_guard lock{mutex_};
  if (wall <= accepted_until_) return;
  accepted_until_ = wall;
  acceptance_is_used_ = false;
  same_loss_until_ = {};
}

bool Node::must_undo_loss() {
  const std::lock_guard lock{mutex_};
  const auto now = resp::Clock::now();
  if (now < same_loss_until_) return !loss_is_accepted_;
  same_loss_until_ = now + time_to_find_a_loss;
  ++rollbacks_;
  loss_is_accepted_ =
      !std::exchange(acceptance_is_used_, true) && engine::system_now().wall < accepted_until_;
  if (loss_is_accepted_) {
    log::warning(
        "the store has lost data, as `penstock store accept` said it would; this node forgets it too");
  } else {
    log::error(
        "the store has lost data: it went back in time or came back empty; putting back what this node "
        "knows");
  }
  return !loss_is_accepted_;
}

bool Node::take_heartbeat_duty() {
  const std::lock_guard lock{mutex_};
  const auto now = resp::Clock::now();
  if (now < next_heartbeat_) return false;
  next_heartbeat_ = now + heartbeat_gap;
  return true;
}

}  // namespace penstock::redis
