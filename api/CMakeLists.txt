xfuture_library(api
  src/json/fault_list.cpp
  src/json/reader.cpp
  src/json/scalars.cpp
  src/json/times.cpp
  src/json/tokens.cpp
  src/json/writer.cpp
  src/routes/security.cpp)

target_link_libraries(xfuture_api PUBLIC xfuture::http PRIVATE PkgConfig::XFUTURE_SIMDJSON OpenSSL::Crypto)
