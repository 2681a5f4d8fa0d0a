xfuture_test(api_test SOURCES reflect_test.cpp LINK xfuture::api)
