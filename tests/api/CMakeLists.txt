xfuture_test(api_test SOURCES json_test.cpp reflect_test.cpp ../fuzz/typed_json.cpp LINK xfuture::api)
