penstock_library(upgrade PUBLIC penstock::net penstock::store_handover
                 PRIVATE penstock::files penstock::log penstock::store_codec penstock::text)
