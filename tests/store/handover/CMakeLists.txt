penstock_test(handover USES penstock::calendar penstock::store_handover)
