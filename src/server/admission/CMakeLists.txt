penstock_library(admission PUBLIC penstock::bans penstock::engine penstock::policy penstock::telemetry
                           PRIVATE penstock::check)
