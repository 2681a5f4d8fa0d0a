"""A guarded part of an upstream, beside an open route to the same upstream."""

from __future__ import annotations

import unittest

from http_calls import fetch
from programs import ProgramTest, free_port


class Guards(ProgramTest):
    def test_no_spelling_of_a_path_passes_middleware_or_a_refusal_on_the_way_to_nginx(self) -> None:
        port = free_port()
        upstream = f"http://127.0.0.1:{port}"
        routes = [{"path": "/app/", "proxy": {"upstreams": [upstream]}},
                  {"path": "/app/private/", "proxy": {"upstreams": [upstream + "/private"]},
                   "middleware": {"basic_auth": {"users": {"a": "b"}}}},
                  {"path": "/app/admin/", "respond": {"status": 403}}]
        site = (f"server {{ listen 127.0.0.1:{port}; location / {{ return 200 $request_uri; }} "
                "location /private/ { return 200 secret; } location /admin/ { return 200 secret; } }")
        with self.nginx(site), self.serving("xfserve", self.configure(routes=routes)) as server:
            url = server.urls[0]
            for path in ("/open/../private/s.txt", "/open/%2e%2e/private/s.txt", "//private/s.txt", "/./private/s.txt",
                         "/private%2fs.txt", "//admin/x"):
                self.assertEqual(fetch(upstream, path).body, b"secret", path)
                self.assertEqual(fetch(url, "/app" + path).status, 400, path)
            self.assertEqual([fetch(url, to).status for to in ("/app/private/s.txt", "/app/admin/x")], [401, 403])
            self.assertEqual(fetch(url, "/app/private/s.txt", headers={"Authorization": "Basic YTpi"}).body, b"secret")
            self.assertEqual(fetch(url, "/app/a%2Fb").body, b"/a%2Fb")


if __name__ == "__main__":
    unittest.main()
