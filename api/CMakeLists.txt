xfuture_library(api
  src/routes/security.cpp)

target_link_libraries(xfuture_api PUBLIC xfuture::http PRIVATE PkgConfig::XFUTURE_SIMDJSON OpenSSL::Crypto)
