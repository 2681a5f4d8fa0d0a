xfuture_test(conf_test SOURCES conf_test.cpp LINK xfuture::conf)

xfuture_script_test(xfserve.check test_check.py)
xfuture_script_test(xfserve.serve test_serve.py)
