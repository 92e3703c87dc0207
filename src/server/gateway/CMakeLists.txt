penstock_library(gateway
  PUBLIC penstock::admission penstock::engine penstock::files penstock::http penstock::log penstock::policy
         penstock::pool penstock::responses penstock::upstream
  PRIVATE OpenSSL::Crypto penstock::ledger penstock::llm penstock::runtime penstock::text)
