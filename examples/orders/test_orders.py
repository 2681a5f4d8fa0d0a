"""The two services as programs, on a database of their own."""

from __future__ import annotations

import json
import os
import random
import secrets
import signal
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from http_calls import connect, fetch
from programs import ANY_PORT, PATIENCE, ProgramTest, free_port

HERE = Path(__file__).resolve().parent


def setUpModule():
    """pg_virtualenv keeps its server for as long as its command waits for input."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    holder = subprocess.Popen(["pg_virtualenv", "-t", "sh", "-c", "env | grep ^PG; echo; cat"], text=True,
                              env={**os.environ, "PGPORT": str(free_port())}, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE)
    unittest.addModuleCleanup(holder.communicate)
    while line := holder.stdout.readline().strip():
        if line.startswith("PG"):
            name, _, value = line.partition("=")
            os.environ[name] = value
    assert "PGPORT" in os.environ, "the database did not start"
    os.environ["ORDERS_SESSION_KEY"] = secrets.token_hex(32)
    sql((HERE / "schema.sql").read_text())


def sql(text):
    return subprocess.run(["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--command", text],
                          check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Client:
    def __init__(self, url):
        self.url = url
        self.headers = {"Content-Type": "application/json"}

    def ask(self, method, path, **fields):
        body = json.dumps(fields).encode() if fields else None
        answer = fetch(self.url, "/v1" + path, method, body, headers=self.headers)
        if cookie := answer.headers["Set-Cookie"]:
            self.headers["Cookie"] = cookie.split(";")[0]
        return answer.status, json.loads(answer.body or "null")

    def order(self, quantity, sku="tea"):
        return self.ask("POST", "/shop/orders", sku=sku, quantity=quantity)

    def begin_order(self):
        connection = connect(self.url)
        connection.request("POST", "/v1/shop/orders", '{"sku": "tea", "quantity": 1}', self.headers)
        return closing(connection)

    def units(self):
        return self.ask("GET", "/shop/stock/tea")[1]["units"]


class Orders(ProgramTest):
    def setUp(self):
        super().setUp()
        sql("TRUNCATE tenants, stock, orders")
        self.running = ExitStack()
        self.addCleanup(self.running.close)
        prices = self.running.enter_context(self.serving("prices", self.own_copy("prices.json")))
        file = self.own_copy("orders.json", quotes_url=prices.urls[0] + "/v1/quotes", ship_every_ms=50)
        self.server = self.running.enter_context(self.serving("orders", file, quiet=False))
        self.url = self.server.urls[0]
        self.ada = self.tenant("ada")

    def own_copy(self, name, **settings):
        config = json.loads((HERE / name).read_text())
        config["app"].update(settings)
        (self.site / name).write_text(json.dumps({**config, "listeners": [ANY_PORT]}))
        return str(self.site / name)

    def tenant(self, name, units=10):
        client = Client(self.url)
        self.assertEqual(client.ask("POST", "/account/signup", tenant=name, password="long enough")[0], 204)
        self.assertEqual(client.ask("PUT", "/shop/stock", sku="tea", units=units)[0], 200)
        return client

    def follow(self, client):
        self.await_listener()
        connection = self.running.enter_context(closing(connect(self.url)))
        connection.request("GET", "/v1/shop/events", headers=client.headers)
        answer = self.running.enter_context(connection.getresponse())
        return (json.loads(line[5:]) for line in answer if line.startswith(b"data:"))

    def await_listener(self):
        self.await_sql("count(*) = 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND state = 'idle'")

    def await_sql(self, condition):
        deadline = time.monotonic() + PATIENCE
        while sql("SELECT " + condition) != "t":
            self.assertLess(time.monotonic(), deadline, condition)

    def test_only_the_right_password_opens_the_shop(self):
        other = Client(self.url)
        self.assertEqual(other.ask("GET", "/shop/orders")[0], 401)
        self.assertEqual(other.ask("POST", "/account/signup", tenant="ada", password="some other")[0], 409)
        for name, password, status in (("ada", "some other", 401), ("eve", "long enough", 401),
                                       ("ada", "long enough", 204)):
            self.assertEqual(other.ask("POST", "/account/login", tenant=name, password=password)[0], status)
        self.assertEqual(other.units(), 10)
        other.ask("POST", "/account/logout")
        self.assertEqual(other.ask("GET", "/shop/orders")[0], 401)

    def test_an_order_is_priced_counted_shipped_and_shown_to_its_tenant_alone(self):
        bob = self.tenant("bob")
        adas_events, bobs_events = ((event for event in self.follow(each) if "id" in event) for each in (self.ada, bob))
        status, made = self.ada.order(3)
        self.assertEqual((status, made["cents"], made["state"], self.ada.units()), (201, 1050, "taken", 7))
        shipped = {**made, "state": "shipped"}
        self.assertEqual([next(adas_events), next(adas_events)], [made, shipped])
        self.assertEqual(self.ada.ask("GET", "/shop/orders"), (200, [shipped]))
        self.assertEqual(self.ada.ask("GET", f"/shop/orders?after={made['id']}"), (200, []))

        self.assertEqual(bob.ask("GET", f"/shop/orders/{made['id']}")[0], 404)
        self.assertEqual((bob.ask("GET", "/shop/orders"), bob.units()), ((200, []), 10))
        self.assertEqual(bob.order(1)[1], next(bobs_events))
        metrics = fetch(self.url, "/metrics").body.decode()
        self.assertIn('orders_total{tenant="ada"} 1\n', metrics)
        self.assertIn("postgres_connections{", metrics)
        self.assertEqual(fetch(self.url, "/ready").status, 200)
        self.assertIn("/shop/orders/{id}", self.ada.ask("GET", "/openapi.json")[1]["paths"])

    def test_an_order_that_cannot_be_filled_changes_nothing(self):
        refused = [self.ada.order(11), self.ada.order(0), self.ada.order(1, "cup"), self.ada.order(1, "gold"),
                   self.ada.ask("PUT", "/shop/stock", sku="a\0b", units=1)]
        self.assertEqual([status for status, _ in refused], [409, 422, 409, 422, 422])
        self.assertEqual((self.ada.units(), sql("SELECT count(*) FROM orders")), (10, "0"))

    def test_a_client_that_leaves_stops_its_query_and_rolls_back(self):
        with subprocess.Popen(["psql", "--no-psqlrc", "--quiet"], stdin=subprocess.PIPE, text=True) as locker:
            print("BEGIN; LOCK orders;", file=locker.stdin, flush=True)
            self.await_sql("count(*) = 1 FROM pg_stat_activity WHERE state = 'idle in transaction' AND query ~ '^LOCK'")
            inserts = "FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE 'INSERT%'"
            with self.ada.begin_order():
                self.await_sql("count(*) = 1 " + inserts)
            self.await_sql("count(*) = 0 " + inserts)
        self.assertEqual((self.ada.units(), sql("SELECT count(*) FROM orders")), (10, "0"))

    def test_the_stock_adds_up_when_64_clients_leave_at_random(self):
        bob = self.tenant("bob", units=1000)

        def order_and_leave(seed):
            chance, confirmed = random.Random(seed), 0
            for _ in range(4):
                with bob.begin_order() as connection:
                    if chance.random() < 0.25:
                        confirmed += connection.getresponse().status == 201
                    else:
                        time.sleep(chance.random() ** 2 / 5)
            return confirmed

        with ThreadPoolExecutor(64) as clients:
            confirmed = sum(clients.map(order_and_leave, range(64)))
        self.await_sql("count(*) = 0 FROM pg_stat_activity WHERE application_name = 'orders' AND state <> 'idle'")
        units, orders = map(int, sql("SELECT units, (SELECT count(*) FROM orders) FROM stock "
                                     "WHERE tenant = 'bob'").split("|"))
        self.assertEqual(units + orders, 1000)
        self.assertTrue(0 < confirmed <= orders)

    def test_followers_outlast_a_reload_and_the_loss_of_every_connection(self):
        events = self.follow(self.ada)
        self.server.process.send_signal(signal.SIGHUP)
        self.assertEqual(next(events), {"missed": True})
        sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'orders'")
        self.assertEqual(next(events), {"missed": True})
        self.await_listener()  # the one that said so may have had a connection that was ended later
        self.assertEqual(self.ada.order(1)[1], next(event for event in events if "id" in event))


if __name__ == "__main__":
    unittest.main()
