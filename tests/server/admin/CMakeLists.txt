penstock_test(admin USES penstock::admin penstock::calendar penstock::config penstock::store_sqlite)
