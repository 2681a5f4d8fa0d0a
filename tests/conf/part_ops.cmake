xfuture_script_test(xfserve.guards test_guards.py)
xfuture_script_test(xfserve.logs test_logs.py)
xfuture_script_test(xfserve.secrets test_secrets.py)
