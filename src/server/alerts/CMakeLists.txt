penstock_library(alerts
  PUBLIC penstock::config penstock::engine penstock::http penstock::ledger
  PRIVATE OpenSSL::Crypto penstock::calendar penstock::identity penstock::log penstock::text
)
