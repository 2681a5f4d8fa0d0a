xfuture_program(echo echo.cpp)
target_link_libraries(echo PRIVATE xfuture::tls)

xfuture_program(hello hello.cpp)
target_link_libraries(hello PRIVATE xfuture::http)

xfuture_program(combinators combinators.cpp)
target_link_libraries(combinators PRIVATE xfuture::core)

xfuture_program(graph graph.cpp)
target_link_libraries(graph PRIVATE xfuture::graph)
