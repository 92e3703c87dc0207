#include "store/redis/level_reading.hpp"

#include "store/redis/key_snapshot.hpp"

namespace penstock::redis {

void read_level(Link& link, const KeyOperation& key, bool was_lowered) {
  if (!engine::is_durable({.rule = key.rule})) return;
  const KeyOperation read = put_back_of(key, {}, {}, was_lowered ? lowered_now : Micros{});
  link.send(read, [&link, read, was_lowered](Results* results) {
    if (results == nullptr) return;
    KeySnapshot snapshot;
    snapshot.read(read.rule, *results);
    link.node().levels().note(read, snapshot.as_read(), snapshot.now(), was_lowered);
  });
}

}  // namespace penstock::redis
