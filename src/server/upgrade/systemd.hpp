#pragma once

#include <span>
#include <string_view>

// Messages to systemd, as sd_notify(3) describes. Without `NOTIFY_SOCKET` they do nothing.
namespace penstock::upgrade::systemd {

bool is_present();

/// Says that this process is ready, and is now the service's main one.
void announce();

/// Has systemd keep these descriptors for the service's next start, in place of any others of this name. It
/// returns once systemd has done so, or after two seconds.
void keep(std::string_view name, std::span<const int> descriptors);

}  // namespace penstock::upgrade::systemd
