include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
penstock_library(llm PUBLIC penstock::core penstock::text
                 PRIVATE Boost::headers penstock::calendar penstock::check fmt::fmt simdjson::simdjson ZLIB::ZLIB ${CCTZ_LIBRARY})
penstock_embed(penstock_llm genai_prices genai-prices.json)
penstock_embed(penstock_llm price_additions price-additions.json)
