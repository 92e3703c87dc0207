penstock_test(alerts USES penstock::alerts)
