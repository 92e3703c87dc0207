#pragma once

// The limiters. Link penstock::limiters; it needs only the standard library.
#include <penstock/algorithms.hpp>
#include <penstock/limiter.hpp>
#include <penstock/log.hpp>
