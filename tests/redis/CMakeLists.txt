xfuture_test(redis_test
  SOURCES client_test.cpp exclusive_test.cpp fault_test.cpp hub_test.cpp protocol_test.cpp rate_store_test.cpp
          server.cpp subscriber_test.cpp
  LINK xfuture::redis THREADED)

xfuture_use_python_with(websockets)
xfuture_script_test(redis.xfserve test_xfserve.py)
