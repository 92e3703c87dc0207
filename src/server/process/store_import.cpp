#include "server/process/store_import.hpp"

#include <string>
#include <utility>
#include <vector>

#include "limits/engine/system_clock.hpp"
#include "limits/ledger/record_mirror.hpp"
#include "server/admin/tenant_merge.hpp"
#include "server/process/wait_for.hpp"
#include "store/redis/key_snapshot.hpp"
#include "store/redis/loop_store.hpp"
#include "store/redis/usage_import.hpp"
#include "store/sqlite/contents.hpp"

namespace penstock::process {
namespace {

constexpr std::size_t imported_at_once = 256;

class Importer {
 public:
  Importer(const std::filesystem::path& folder, const redis::Options& options)
      : contents_(folder), node_(std::make_shared<redis::Node>(redis::settings_of(options))) {}

  Imported run() {
    copy_records();
    copy_levels();
    copy_usage();
    contents_.note_copied();
    return counts_;
  }

 private:
  template <class Value, class Start>
  Value ask(Start start) {
    auto result = wait_for<ledger::Result<Value>>(loop_, start);
    if (!result.error.empty()) throw std::runtime_error{"cannot write to the store: " + result.error};
    return std::move(result.value);
  }
  void refresh() {
    ask<bool>([this](auto reply) { mirror_.refresh(reply); });
  }

  /// A folder's versions are counts, and a store's are times, so whatever the fleet has changed stays.
  void copy_records() {
    refresh();
    ledger::RecordPage page{.more = true};
    for (std::int64_t position = 0; page.more; position = page.records.back().position) {
      page = contents_.tables().records().after(position);
      if (page.records.empty()) return;
      ask<bool>([&](auto reply) { store_.ledger().put_back(page.records, reply); });
      for (const ledger::Record& record : page.records) {
        if (!record.value) continue;
        ++counts_.records;
        merge_with_fleets_version(record);
      }
    }
  }

  void merge_with_fleets_version(const ledger::Record& record) {
    while (const auto change = admin::change_that_restores(record, mirror_)) {
      ask<ledger::ChangeResult>(
          [&](auto reply) { mirror_.change({*change}, ledger::Durability::stored, reply); });
      refresh();
    }
  }

  void copy_levels() {
    const core::Micros wall = engine::system_now().wall;
    contents_.tables().for_each_key(
        [&](const store::sqlite::KeyImage& image, std::string_view key, const engine::SavedKey& saved) {
          if (std::max(image.kept_until(), saved.kept_until) <= wall) return;
          ++counts_.levels;
          const engine::Limit limit = image.limit();
          const engine::Charge charge{.limit = &limit, .key = key, .tenant = image.tenant != 0};
          const auto place =
              redis::KeyOperation::on(redis::Operation::put_back, charge, link_.keys().location_of(charge),
                                      {.charged_to = engine::ChargeId{}});
          if (!image.is_log_entry()) return raise_level(place, saved.state);
          core::Cost sum;
          for (const auto& [at, cost] : saved.log) {
            if (at + image.period > wall) raise_level(place, {.used = sum += cost, .stamp = at});
          }
        });
    await_levels();
  }

  /// The level counts as seen long ago, so that it undoes no reset in the fleet.
  void raise_level(const redis::KeyOperation& place, const core::State& state) {
    levels_.push_back(redis::put_back_of(place, state, core::Micros{1}, {}));
    if (levels_.size() >= imported_at_once) await_levels();
  }

  void await_levels() {
    if (levels_.empty()) return;
    std::size_t awaited = levels_.size();
    std::string problem;
    ask<bool>([&](auto reply) {
      for (const redis::KeyOperation& level : levels_) {
        link_.send(level, [&, reply](redis::Results* results) {
          if (results != nullptr) {
            redis::KeySnapshot{}.read(level.rule, *results);
          } else {
            problem = node_->problem();
          }
          if (--awaited == 0) reply({true, problem});
        });
      }
    });
    levels_.clear();
  }

  void copy_usage() {
    const std::string source = contents_.id();
    std::vector<ledger::UsageRow> rows;
    const auto send = [&] {
      ask<bool>([&](auto reply) {
        redis::import_usage(link_, source, rows, [reply](const resp::Reply& added) {
          reply({true, added.failed() ? added.text : ""});
        });
      });
      counts_.usage_rows += std::exchange(rows, {}).size();
    };
    contents_.for_each_usage_row([&](const ledger::UsageRow& row) {
      rows.push_back(row);
      if (rows.size() >= imported_at_once) send();
    });
    send();
  }

  store::sqlite::Contents contents_;
  net::Loop loop_;
  std::shared_ptr<redis::Node> node_;
  redis::LoopStore store_{loop_, node_};
  redis::Link link_{loop_, node_, std::chrono::seconds{10}};
  ledger::RecordMirror mirror_{store_.ledger(), [] { return engine::system_now().wall; }};
  std::vector<redis::KeyOperation> levels_;
  Imported counts_;
};

}  // namespace

Imported import_data_dir(const std::filesystem::path& folder, const redis::Options& options) {
  return Importer{folder, options}.run();
}

}  // namespace penstock::process
