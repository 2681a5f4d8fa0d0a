#pragma once

#include <cassert>
#include <csignal>
#include <iostream>
#include <map>

#include <asio.hpp>

#include <xfuture/api.hpp>
#include <xfuture/asio.hpp>
#include <xfuture/conf.hpp>
#include <xfuture/core/span.hpp>
#include <xfuture/graph.hpp>
#include <xfuture/http.hpp>
#include <xfuture/net.hpp>
#include <xfuture/postgres.hpp>
#include <xfuture/redis.hpp>
#include <xfuture/tls.hpp>
#include <xfuture/websocket.hpp>
#include <xfuture/websocket/redis.hpp>

// What the manual's code takes for granted. Nothing here is defined, because that code is never linked.
namespace given {

namespace api = xf::api;
namespace conf = xf::conf;
namespace http = xf::http;
namespace net = xf::net;
namespace redis = xf::redis;
namespace tls = xf::tls;
namespace ws = xf::websocket;
using xf::xfuture;
using namespace std::chrono_literals;

// A lambda can capture only a local, so these are the parameters of each block's function.
#define CAPTURED_NAMES std::string data, PGconn *server

// The library's objects.
extern http::router app, admin;
extern conf::service service;
extern http::client client;
extern http::metrics metrics;
extern net::stream peer;
extern xf::postgres::pool db;
extern redis::client cache;
extern tls::server_context context;
extern xf::loop loop;
extern xf::runtime runtime;
extern asio::ip::tcp::socket socket;

// The reader's own values and functions.
extern int id;
extern std::string password, secret, text, token, url;
extern std::vector<int> ids, results, tree;
extern std::map<std::string, int> shared_table;

struct event_queue {
  void execute(xf::unique_function<void()> work) const;
};
extern event_queue gui;

struct database_handle {
  xfuture<void> ping();
};
extern database_handle database;

struct logger {
  void write(xf::log_level level, std::string_view line);
};
extern logger my_logger;

void hide_spinner();
void post_to_gui(xf::unique_function<void()> work);
void redraw();
void refresh(int& entry);
void reload();
void save(std::string content);
void store(xf::bytes content);
void use(int number);
void use(std::string_view name, std::string_view content);
void walk(const std::vector<int>& root, std::function<void(int)> visit);

http::response my_page(int status);
std::string current_token();
std::string find_note(int note);
std::string new_upload_path();
std::string slow_hash(std::string input);
std::string start_session(std::string user, std::string proof);

xfuture<std::string> download(std::string from);
xfuture<void> echo(net::stream connection);
xfuture<void> fetch(int item, std::vector<int>& into);
xfuture<std::vector<int>> load_orders(int user);
xfuture<int> load_price(std::string item);
xfuture<std::string> load_user(int user);
xfuture<std::string> lookup(std::string key);
xfuture<void> serve_clients();
xfuture<int> slow(int number);

// A library with callbacks.
int legacy_lookup(std::string_view key, std::function<void(const char*)> callback);
void legacy_abort(int lookup_id);

// libpq, which the build does not need.
struct PGconn;
struct PGresult;
void PQclear(PGresult* result);
int PQconsumeInput(PGconn* connection);
char* PQerrorMessage(const PGconn* connection);
PGresult* PQgetResult(PGconn* connection);
int PQisBusy(PGconn* connection);
int PQsocket(const PGconn* connection);
using table = std::unique_ptr<PGresult, decltype(&PQclear)>;

}  // namespace given
