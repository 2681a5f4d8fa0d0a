xfuture_library(tls
  src/client_context.cpp
  src/dial.cpp
  src/endpoint.cpp
  src/engine.cpp
  src/handshake.cpp
  src/listener.cpp
  src/openssl.cpp
  src/pem.cpp
  src/secure_stream.cpp
  src/self_signed.cpp
  src/server_context.cpp
  src/session.cpp
  src/stream.cpp)
target_link_libraries(xfuture_tls PUBLIC xfuture::net PRIVATE OpenSSL::SSL)
