xfuture_test(simulation_test SOURCES scenario.cpp simulation_test.cpp LINK xfuture::websocket xfuture_test_allocations
             TIMEOUT 400)
