include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
penstock_program(penstock SOURCES ${sources} USES
  CLI11::CLI11
  fmt::fmt
  OpenSSL::Crypto
  penstock::admin
  penstock::responses
  penstock::batch
  penstock::client
  penstock::config
  penstock::gateway
  penstock::log
  penstock::process
  penstock::replay
  penstock::demo
  penstock::text
)
penstock_profile(penstock)
target_compile_definitions(penstock PRIVATE PENSTOCK_VERSION="${PROJECT_VERSION}")
penstock_include_folder(penstock PRIVATE)
foreach(kind agents api llm)
  penstock_embed(penstock ${kind}_template templates/${kind}.yaml)
endforeach()
