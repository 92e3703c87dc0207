penstock_library(responses PUBLIC penstock::engine penstock::http penstock::llm penstock::policy penstock::text
                           fmt::fmt PRIVATE penstock::calendar penstock::ledger penstock::log)
