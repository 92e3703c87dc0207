penstock_test(http USES penstock::allocations penstock::http penstock::log penstock::wire PkgConfig::nghttp2)
