penstock_library(store_handover PUBLIC penstock::engine PRIVATE penstock::store_codec penstock::store_sqlite)
