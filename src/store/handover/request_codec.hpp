#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "limits/engine/store.hpp"

// A process that has handed its counts over sends its last decisions and settlements to the one that has
// them.
namespace penstock::store::handover {

/// The first byte of each message.
enum class Operation : std::uint8_t {
  decide,
  settle,
  keep_hold,     ///< From `write_hold`. The result is empty.
  take_hold,     ///< The hold's id follows. The result is from `write_hold`, or empty if there is none.
  holds_passed,  ///< Every hold that was open at the upgrade has been sent. The result is empty.
  keep_ban,      ///< The ban follows, as text. The result is empty.
};

/// A hold of the decision service, apart from the process that made it.
struct Hold {
  std::string id;
  core::Micros lifetime{};  ///< What is left of it.
  std::string settlement;   ///< From `write_request`: the one to make if the hold expires.
};

std::string write_hold(const Hold& hold);
Hold read_hold(std::string_view bytes);

/// The request with its limits in full, since the other process may have a different config.
std::string write_request(Operation operation, const engine::StoreRequest& request, core::Instant now);

/// What `write_request` wrote, with all that a `StoreRequest` points to.
class ReceivedRequest final : public engine::StoreRequest {
 public:
  /// Throws std::runtime_error if the bytes are cut short.
  explicit ReceivedRequest(std::string bytes);
  ReceivedRequest(const ReceivedRequest&) = delete;
  ReceivedRequest& operator=(const ReceivedRequest&) = delete;
  ~ReceivedRequest() override = default;

  Operation operation() const { return operation_; }
  /// For a settlement: `set_costs` changes a copy of the charges, whose costs become the final ones. Slots
  /// always go back. Nothing changes if it throws.
  void set_final_costs(const std::function<void(std::span<engine::Charge>)>& set_costs);

 private:
  std::string bytes_;  ///< The charges' keys point into it.
  Operation operation_ = Operation::decide;
  std::vector<engine::Limit> limits_;
  std::vector<engine::Charge> charges_;
  std::vector<engine::Outcome> outcomes_;
  std::vector<core::Cost> final_costs_;
  engine::Usage usage_;
};

/// What a store has filled in.
std::string write_result(const engine::StoreRequest& request);
/// Fills in the request that was sent. Returns false if the bytes are cut short.
bool read_result(std::string_view bytes, engine::StoreRequest& request);

}  // namespace penstock::store::handover
