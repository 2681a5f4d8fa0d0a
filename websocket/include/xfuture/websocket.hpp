#pragma once

#include <xfuture/http.hpp>
#include <xfuture/websocket/accept.hpp>
#include <xfuture/websocket/connect.hpp>
#include <xfuture/websocket/hub.hpp>
#include <xfuture/websocket/message.hpp>
#include <xfuture/websocket/socket.hpp>
