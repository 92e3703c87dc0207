penstock_program(asio_example SOURCES main.cpp USES penstock::client penstock::limiters penstock::redis Boost::headers)
