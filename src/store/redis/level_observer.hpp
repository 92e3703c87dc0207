#pragma once

#include "store/redis/level_reading.hpp"
#include "store/redis/lua_store.hpp"

namespace penstock::redis {

/// Notes in the node's `LevelMemory` what the store says of each key of a durable limit.
class LevelObserver final : public engine::Store, public sharing::LeaseSource {
 public:
  LevelObserver(Link& link, LuaStore& inner);

  engine::Completion decide(engine::StoreRequest& request, core::Instant now) override;
  engine::Completion settle(engine::StoreRequest& request, core::Instant now) override;

  void take_lease(const engine::Charge& wanted,
                  std::function<void(const sharing::LeaseGrant&)> on_grant) override;
  void return_lease(const engine::Charge& unspent, const sharing::LeaseGrant& grant) override;

  /// Call it after a key was reset or refunded on purpose, so that no node puts its earlier level back.
  void note_lowering(const KeyOperation& key) { read_level(link_, key, true); }

 private:
  KeyOperation key_of(const engine::Charge& charge);

  Link& link_;
  LuaStore& inner_;
};

}  // namespace penstock::redis
