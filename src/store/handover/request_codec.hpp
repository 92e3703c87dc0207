#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "limits/engine/store.hpp"

// A process that has handed its counts over sends its last decisions and settlements to the one that has
// them.
namespace penstock::store::handover {

enum class Operation : std::uint8_t { decide, settle };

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
