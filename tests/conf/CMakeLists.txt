xfuture_test(conf_test SOURCES conf_test.cpp service_test.cpp LINK xfuture::conf THREADED)

xfuture_script_test(xfserve.check test_check.py)
xfuture_script_test(xfserve.serve test_serve.py)
xfuture_script_test(xfserve.operations test_operations.py)
xfuture_script_test(xfserve.reload test_reload.py EACH_DRIVER)
xfuture_script_test(xfserve.guards test_guards.py)
xfuture_script_test(xfserve.routes test_routes.py)
xfuture_script_test(xfserve.certificates test_certificates.py)
xfuture_script_test(xfserve.logs test_logs.py)
xfuture_script_test(xfserve.secrets test_secrets.py)

xfuture_use_python_with(jsonschema)
xfuture_script_test(xfserve.schema test_schema.py)
