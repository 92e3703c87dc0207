#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <set>
#include <vector>

#include "base/text/escape.hpp"
#include "server/admin/call_formats.hpp"
#include "server/admin/repricing.hpp"
#include "server/admin/usage_request.hpp"
#include "server/process/storage.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/config_option.hpp"

namespace penstock::cli {
namespace {

config::Config config_of_usage(const Arguments& arguments) {
  if (arguments.has("--config") && arguments.has("--data-dir")) {
    throw std::invalid_argument{"give --config or --data-dir, not both"};
  }
  if (arguments.has("--data-dir")) return {.data_dir = arguments.at("--data-dir")};
  return load_given_config(arguments);
}

admin::ReportFormat report_format(const Arguments& arguments) {
  if (arguments.has("--json") && arguments.has("--csv"))
    throw std::invalid_argument{"give --json or --csv, not both"};
  if (arguments.has("--json")) return admin::ReportFormat::json;
  return arguments.has("--csv") ? admin::ReportFormat::csv : admin::ReportFormat::table;
}

admin::ListOptions report_options(const Arguments& arguments) {
  return [&arguments](std::string name) -> std::optional<std::string> {
    std::ranges::replace(name, '_', '-');
    const std::optional<std::string> given = arguments.find("--" + name);
    return name == "by" && given.value_or("").empty() ? "tenant,model" : given;
  };
}

std::vector<std::string> tag_names_of(const config::Config& config) {
  return config.policy ? config.policy->usage.tag_names() : std::vector<std::string>{};
}

void refuse_options(const Arguments& arguments, std::initializer_list<std::string> options,
                    std::string_view why) {
  for (const std::string& option : options) {
    if (arguments.has(option)) throw std::invalid_argument{fmt::format("{} {}", option, why)};
  }
}

void show_sums(const Arguments& arguments, std::chrono::sys_days today) {
  refuse_options(arguments, {"--over", "--request-id"}, "needs --calls");
  const admin::ReportFormat format = report_format(arguments);
  ledger::UsageQuery query = admin::read_usage_query(report_options(arguments), today);
  std::set<std::string> notes;
  if (arguments.has("--prices")) {
    query.reprice = [prices = std::make_shared<llm::PriceList>(config::load_prices(arguments.at("--prices"))),
                     &notes](const ledger::UsageRow& row) { return admin::reprice(row, *prices, notes); };
  }
  const config::Config config = config_of_usage(arguments);
  ledger::UsageReport report = process::read_stored_usage(config, query);
  admin::check_report(query, report, tag_names_of(config));
  for (admin::UsageWriter writer{format, query, std::move(report), tag_names_of(config)}; !writer.is_done();)
    print_output(writer.next_part());
  for (const std::string& note : notes) fmt::print(stderr, "note: {}\n", text::printable(note));
}

void show_calls(const Arguments& arguments, std::chrono::sys_days today) {
  constexpr std::size_t calls_read_at_once = 50'000;
  constexpr std::size_t every_call = std::numeric_limits<std::int64_t>::max();
  refuse_options(arguments, {"--by", "--prices"}, "does not go with --calls");
  const admin::ReportFormat format = report_format(arguments);
  const bool is_table = format == admin::ReportFormat::table;
  ledger::CallQuery query = admin::read_call_query(report_options(arguments), today);
  std::size_t left =
      admin::read_page_size(report_options(arguments), is_table ? calls_read_at_once : every_call)
          .value_or(is_table ? query.limit : every_call);
  const config::Config config = config_of_usage(arguments);
  admin::CallWriter writer{format, tag_names_of(config)};
  std::optional<std::string> next;
  do {
    query.limit = std::min(left, calls_read_at_once) + 1;
    std::vector<ledger::CallRecord> calls = process::read_stored_calls(config, query);
    next = admin::end_page(query, calls);
    left -= calls.size();
    print_output(writer.page(calls, next && left > 0));
  } while (next && left > 0);
  print_output(writer.end(next));
}

Exit show_usage(const Arguments& arguments) {
  (arguments.has("--calls") ? show_calls : show_sums)(arguments, ledger::day_of(engine::system_now().wall));
  return Exit::done;
}

}  // namespace

Command usage_command() {
  return {
      .name = "usage",
      .summary = "Show LLM usage and spend, whether or not the server is running",
      .options =
          {
              {"--config", "FILE", "The config whose store to read (default penstock.yaml)"},
              {"--data-dir", "DIR", "A data folder to read, in place of a config"},
              {"--by", "NAMES", "Any of team, tenant, key, model, day and the tags (default tenant,model)"},
              {"--calls", "", "List each call, in place of the sums"},
              {"--over", "USD", "With --calls: only those that cost more"},
              {"--request-id", "ID", "With --calls: the call with this id, Penstock's or the provider's"},
              {"--team", "NAME", "Only this team"},
              {"--tenant", "NAME", "Only this tenant"},
              {"--key", "ID", "Only this API key"},
              {"--model", "NAME", "Only this model"},
              {"--month", "YYYY-MM", "The month, in UTC (default this one; with --calls, all that is kept)"},
              {"--from", "YYYY-MM-DD", "The first day"},
              {"--to", "YYYY-MM-DD", "The last day"},
              {"--order", "ORDER", "usd puts the dearest first (default name; with --calls, time)"},
              {"--limit", "N", "At most this many rows (default all; in a table of calls, 100)"},
              {"--after", "NEXT", "Go on from where an earlier list ended"},
              {"--prices", "FILE", "Also show the cost at the prices in this file, or at the `builtin` ones"},
              {"--json", "", "Print JSON"},
              {"--csv", "", "Print CSV"},
          },
      .run = show_usage,
      .examples =
          "Examples:\n"
          "  penstock usage --tenant acme --by day\n"
          "  penstock usage --by team,project --order usd\n"
          "  penstock usage --calls --over 5\n"
          "  penstock usage --month 2026-03 --csv > march.csv\n"
          "  penstock usage --by model --prices cheaper.yaml",
  };
}

}  // namespace penstock::cli
