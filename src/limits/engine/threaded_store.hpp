#pragma once

#include <functional>

#include "limits/engine/expiry_extension.hpp"
#include "limits/engine/store.hpp"

namespace penstock::engine {

/// A store with a thread of its own, for any number of other threads. `decide` and `settle` block until it
/// has answered.
class ThreadedStore : public Store {
 public:
  using Operation = Completion (Store::*)(StoreRequest&, Instant);

  /// Does the operation without blocking, and then calls `done` on the store's thread.
  virtual void start(StoreRequest& request, Operation operation, std::function<void()> done) = 0;
  /// Delays the expiry of the keys that are stored now, in the background.
  virtual void extend_expiry(const ExpiryExtension& extension) = 0;
};

}  // namespace penstock::engine
