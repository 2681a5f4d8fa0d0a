target_sources(sync_test PRIVATE sync_order_test.cpp)
# sync_order_test.cpp makes this call slow.
target_link_options(sync_test PRIVATE LINKER:--wrap=pwrite)
