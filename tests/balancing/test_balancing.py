"""xfserve in front of Node, socket.io and nginx."""

import time
import unittest

import socket_io
from http_calls import fetch
from programs import PATIENCE, ProgramTest, free_port

METRICS = {"path": "/metrics", "operations": "metrics"}


def setUpModule():
    socket_io.install()


def who_answers(url, times):
    answers = [fetch(url, "/api/") for _ in range(times)]
    return "".join(sorted(each.body.decode() if each.status == 200 else "-" for each in answers))


class Balancing(ProgramTest):
    def app(self, name):
        return socket_io.start_app(self, name)

    def front(self, **proxy):
        return self.serving("xfserve", self.configure(threads=2, routes=[{"path": "/", "proxy": proxy}]), quiet=False)

    def await_metric(self, url, line):
        deadline = time.monotonic() + PATIENCE
        while line not in fetch(url, "/metrics").body.decode().splitlines():
            self.assertLess(time.monotonic(), deadline, line)
            time.sleep(0.005)

    def test_a_back_end_that_falls_sick_is_out_until_it_is_well_also_across_a_reload(self):
        a, b = self.app("a"), self.app("b")
        health = {"path": "/healthz", "interval": "20ms", "timeout": "1m"}
        routes = [{"path": "/api/", "proxy": {"upstreams": [a, b], "health": health}}, METRICS]
        labels = f'{{name="/api/",upstream="{a}"}}'
        with self.serving("xfserve", self.configure(threads=2, routes=routes)) as server:
            url = server.urls[0]
            self.assertEqual(who_answers(url, 4), "aabb")
            fetch(a, "/sick")
            self.assertRegex(server.next_error(), "an upstream is down.*the status is 503")
            self.assertEqual(who_answers(url, 20), "b" * 20)
            self.await_metric(url, f"xfuture_upstream_down{labels} 1")

            # If the reload forgot, this many checks would keep it in.
            health["fails"] = 1000
            self.configure(threads=2, routes=routes)
            self.assertIn("reloaded", server.reload())
            self.assertEqual(who_answers(url, 20), "b" * 20)
            self.assertIn(f"xfuture_upstream_down{labels} 1\n", fetch(url, "/metrics").body.decode())

            fetch(a, "/well")
            self.assertIn("an upstream is back", server.next_error())
            self.assertEqual(who_answers(url, 4), "aabb")
            self.await_metric(url, f"xfuture_upstream_up{labels} 1")

            self.configure(threads=2, routes=[METRICS])
            self.assertIn("reloaded", server.reload())
            self.await_metric(url, f"xfuture_upstream_up{labels} 0")

    def test_a_new_process_sends_nothing_to_a_back_end_that_is_down(self):
        a, b = self.app("a"), self.app("b")
        fetch(a, "/sick")
        with self.front(upstreams=[a, b], health={"path": "/late", "timeout": "1m"}) as server:
            self.assertEqual(who_answers(server.urls[0], 4), "bbbb")

    def test_weights_and_a_backup_with_no_checks(self):
        a, b, c = self.app("a"), self.app("b"), self.app("c")
        with self.front(upstreams=[{"url": a, "weight": 3}, b, {"url": c, "backup": True}],
                        failure_pause="1h") as server:
            self.assertEqual(who_answers(server.urls[0], 8), "aaaaaabb")
            fetch(a, "/sick")
            self.assertEqual(who_answers(server.urls[0], 12), "---" + "b" * 9)
            fetch(b, "/sick")
            self.assertEqual(who_answers(server.urls[0], 8), "---ccccc")

    def test_socket_io_works_on_two_upstreams_with_either_hash_and_not_without(self):
        upstreams = [self.app("a"), self.app("b")]
        for balance, style, count, expected in [("cookie_hash", "cookies", 30, {"aa", "bb"}),
                                                ("client_hash", "addresses", 30, {"aa", "bb"}),
                                                ("round_robin", "cookies", 1, {"!"})]:
            with self.subTest(balance), self.front(upstreams=upstreams, balance=balance) as server:
                self.assertEqual(socket_io.heard_by_clients(server.urls[0], count, style), expected)

    def test_curl_logs_in_to_an_app_under_a_sub_path(self):
        app = self.app("a")
        routes = [{"path": "/app/", "proxy": {"upstreams": [app], "rewrite_location": True,
                                              "rewrite_cookie_path": True}},
                  {"path": "/whole/", "proxy": {"upstreams": [app], "strip_prefix": False}}]
        with self.serving("xfserve", self.configure(routes=routes)) as server:
            url = server.urls[0]
            self.assertEqual(self.curl("-L", "-c", "jar", url + "/app/login"), b"session=1 at a")
            self.assertIn("\t/app\t", (self.folder / "jar").read_text())
            self.assertEqual(self.curl(url + "/whole/x?y"), b"/whole/x?y at a")

    def test_the_redirect_that_nginx_makes_for_a_folder_stays_under_the_mount(self):
        port = free_port()
        (self.site / "docs").mkdir()
        (self.site / "docs/index.html").write_text("manual")
        with self.nginx(f"server {{ listen 127.0.0.1:{port}; root site; }}"):
            for host in ("client", "upstream"):
                proxy = {"upstreams": [f"http://127.0.0.1:{port}"], "host": host, "rewrite_location": True}
                with self.serving("xfserve", self.configure(routes=[{"path": "/app/", "proxy": proxy}])) as server:
                    answer = fetch(server.urls[0], "/app/docs", headers={"Host": "shop.test"})
                    self.assertEqual((answer.status, answer.headers["Location"]), (301, "/app/docs/"))
                    self.assertEqual(self.curl("-L", server.urls[0] + "/app/docs"), b"manual")


if __name__ == "__main__":
    unittest.main()
