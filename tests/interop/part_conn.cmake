xfuture_script_test(interop.go test_go.py TIMEOUT 400)
xfuture_script_test(interop.process test_process.py EACH_DRIVER)
