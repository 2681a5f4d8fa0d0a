cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(xfuture 0.2 REQUIRED COMPONENTS core graph net tls http api websocket conf)

include(programs.cmake)
