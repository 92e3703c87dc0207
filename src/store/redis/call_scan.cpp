#include "store/redis/call_scan.hpp"

#include <memory>

#include "base/text/ascii.hpp"
#include "store/redis/records.hpp"
#include "store/redis/scan.hpp"

namespace penstock::redis {
namespace {

/// How far a node's clock may be ahead of the store's.
constexpr std::chrono::minutes most_clock_lead{10};

struct CallScan {
  Link& link;
  ledger::CallPicker picker;
  ledger::Reply<std::vector<ledger::CallRecord>> reply;
};

/// Whether the entries before this one can add nothing. An entry's id begins with the time when its call
/// had finished, and so had been admitted.
bool is_past_page(const ledger::CallPicker& picker, std::string_view entry_id) {
  const std::chrono::milliseconds finished_at{
      text::to_number<std::int64_t>(text::take_until(entry_id, '-')).value_or(0)};
  const Micros admitted_by = finished_at + most_clock_lead;
  const ledger::CallRecord* const last = picker.query().dearest_first ? nullptr : picker.last();
  return ledger::day_of(admitted_by) < picker.query().filter.first ||
         (last != nullptr && admitted_by < last->admitted_at);
}

void scan_calls_from(const std::shared_ptr<CallScan>& scan, const std::string& end) {
  const auto on_page = [scan](const resp::Reply& page) {
    for (const resp::Reply& entry : page.elements) {
      ledger::CallRecord call = unpack_call_record(entry[1][1].text);
      call.id = entry[1][0].text;
      call.sequence = call.admitted_at.count();
      scan->picker.add(std::move(call));
    }
    if (page.elements.empty() || is_past_page(scan->picker, page.elements.back()[0].text))
      return scan->reply({scan->picker.finish()});
    scan_calls_from(scan, "(" + page.elements.back()[0].text);
  };
  const LedgerKeys keys{scan->link.node().settings().prefix};
  scan->link.ask(resp::command({"XREVRANGE", keys("finished"), end, "-", "COUNT", "500"}),
                 unless_failed(scan->reply, on_page));
}

}  // namespace

void scan_calls(Link& link, ledger::CallPicker picker, ledger::Reply<std::vector<ledger::CallRecord>> reply) {
  scan_calls_from(std::make_shared<CallScan>(CallScan{link, std::move(picker), std::move(reply)}), "+");
}

}  // namespace penstock::redis
