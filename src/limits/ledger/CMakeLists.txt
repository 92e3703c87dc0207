penstock_library(ledger PUBLIC penstock::check penstock::engine PRIVATE penstock::calendar penstock::text)
