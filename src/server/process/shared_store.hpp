#pragma once

#include "server/process/storage.hpp"
#include "store/redis/node.hpp"

namespace penstock::process {

std::unique_ptr<WorkerStore> open_shared_store(net::Loop& loop, const std::shared_ptr<redis::Node>& node);

// These two throw std::runtime_error if the store does not answer.
ledger::UsageReport read_shared_usage(const redis::Options& options, const ledger::UsageQuery& query);
std::vector<ledger::CallRecord> read_shared_calls(const redis::Options& options,
                                                  const ledger::CallQuery& query);
/// Tells the nodes that the store's next loss of data is on purpose. Throws as above.
void accept_store_loss(const redis::Options& options);

}  // namespace penstock::process
