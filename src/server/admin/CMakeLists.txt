include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

penstock_library(admin
  PUBLIC
    penstock::alerts
    penstock::bans
    penstock::check
    penstock::http
    penstock::ledger
    penstock::llm
    penstock::policy
    penstock::telemetry
  PRIVATE
    Boost::json
    OpenSSL::Crypto
    penstock::responses
    penstock::assets
    penstock::calendar
    penstock::config
    penstock::log
    ${CSV_LIBRARY}
    ${PROMETHEUS_LIBRARY}
)
target_compile_definitions(penstock_admin PRIVATE PENSTOCK_VERSION="${PROJECT_VERSION}")
penstock_embed_folder(penstock_admin console_files console *.html *.css *.js *.svg)
