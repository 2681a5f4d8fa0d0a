xfuture_library(api
  src/json/fault_list.cpp
  src/json/pairs.cpp
  src/json/reader.cpp
  src/json/scalars.cpp
  src/json/times.cpp
  src/json/tokens.cpp
  src/json/writer.cpp
  src/openapi/catalog.cpp
  src/openapi/document.cpp
  src/openapi/explorer.cpp
  src/openapi/schemas.cpp
  src/routes/client.cpp
  src/routes/results.cpp
  src/routes/router.cpp
  src/routes/security.cpp
  src/routes/typed_route.cpp)

target_link_libraries(xfuture_api PUBLIC xfuture::http PRIVATE PkgConfig::XFUTURE_SIMDJSON OpenSSL::Crypto)
