if(NOT TARGET xfuture_postgres)
  return()
endif()

xfuture_test(postgres_test
  SOURCES cancel_test.cpp cluster.cpp connect_test.cpp fault_test.cpp pool_test.cpp query_test.cpp stream_test.cpp
          transaction_test.cpp
  LINK xfuture::postgres nlohmann_json::nlohmann_json THREADED)
