penstock_library(resp PUBLIC penstock::net PRIVATE penstock::log penstock::text Boost::url fmt::fmt
                                                 OpenSSL::Crypto PkgConfig::hiredis)
