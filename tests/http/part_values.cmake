xfuture_test(http_status_error_test SOURCES status_error_test.cpp LINK http_test_site THREADED)
xfuture_test(http_password_test SOURCES password_test.cpp LINK xfuture::http OpenSSL::Crypto PkgConfig::XFUTURE_CRYPT THREADED)
xfuture_test(http_file_versions_test SOURCES file_versions_test.cpp LINK xfuture::http THREADED)
