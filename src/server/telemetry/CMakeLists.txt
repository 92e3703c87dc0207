penstock_library(telemetry PUBLIC penstock::ip penstock::ledger PRIVATE penstock::text)
